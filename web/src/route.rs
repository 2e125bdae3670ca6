//! What the routes of the API and of the pages are made of.

use crate::problem::Problem;
use warp::filters::BoxedFilter;
use warp::reply::Response;
use warp::{Filter, Rejection, Reply};

pub type Answer = Result<Response, Problem>;

pub type Route = BoxedFilter<(Answer,)>;

pub fn any_of<const N: usize>(routes: [Route; N]) -> Route {
    let none = warp::any().and_then(|| async { Err::<Answer, _>(warp::reject()) });
    let or = |all: Route, route| all.or(route).unify().boxed();
    routes.into_iter().fold(none.boxed(), or)
}

pub fn get() -> impl Filter<Extract = (), Error = Rejection> + Copy {
    warp::get().or(warp::head()).unify()
}

pub fn typed(content_type: &'static str, body: impl Reply) -> Answer {
    Ok(warp::reply::with_header(body, "content-type", content_type).into_response())
}
