//! Every route, with the scope that it takes. `openapi` describes the same ones, and a test holds it to them.

mod actions;
mod archives;
mod bugs;
mod campaigns;
mod crashes;
mod events;
mod minimize;
mod openapi;
mod status;
mod targets;
mod uploads;
mod workers;

use crate::app::App;
use crate::body::{Counted, body};
use crate::pages;
use crate::params::query;
use crate::route::{Answer, Route, any_of, get};
use crate::sender::{Sender, sender};
use bytes::Bytes;
use rootward_service::Scope::{self, Manage, Read, Upload};
use serde::Serialize;
use std::sync::Arc;
use warp::filters::BoxedFilter;
use warp::http::header::{
    CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE,
    X_CONTENT_TYPE_OPTIONS,
};
use warp::http::{HeaderMap, HeaderValue, Method, StatusCode};
use warp::reply::Response;
use warp::{Filter, Rejection, Reply, path};

type Gate = BoxedFilter<(Arc<App>,)>;

pub fn all(app: &Arc<App>) -> BoxedFilter<(Response,)> {
    let api = path!("api" / "v1" / ..).and(api(app)).boxed();
    let routes = any_of([
        api,
        (path!("healthz").and(get()).and(gate(app, None)))
            .then(status::health)
            .boxed(),
        (path!("metrics").and(get()).and(gate(app, Some(Read))))
            .then(status::metrics)
            .boxed(),
        pages::routes(app),
    ]);
    let app = Arc::clone(app);
    same_site(&app)
        .and(routes)
        .or_else(|rejection: Rejection| async { Ok::<_, Rejection>((Err(rejection.into()),)) })
        .map(move |answer| finish(&app, answer))
        .boxed()
}

#[rustfmt::skip]
fn api(app: &Arc<App>) -> Route {
    let read = || get().and(gate(app, Some(Read)));
    let post = |scope| warp::post().and(gate(app, Some(scope)));
    let headers = warp::header::headers_cloned;
    any_of([
        path!("targets" / String / "crashes").and(post(Upload)).and(query()).and(headers()).and(body()).then(uploads::upload).boxed(),
        path!("targets").and(read()).then(targets::list).boxed(),
        path!("targets" / String).and(read()).then(targets::one).boxed(),
        path!("targets" / String / "bugs").and(read()).and(query()).then(bugs::list).boxed(),
        path!("targets" / String / "crashes").and(read()).and(query()).then(crashes::of_target).boxed(),
        path!("targets" / String / "export").and(read()).and(query()).then(bugs::export).boxed(),
        path!("bugs" / String).and(read()).then(bugs::one).boxed(),
        path!("bugs" / String / "archive").and(read()).then(bugs::archive).boxed(),
        path!("bugs" / String / "crashes").and(read()).and(query()).then(crashes::of_bug).boxed(),
        path!("bugs" / String / "state").and(post(Manage)).and(body()).then(actions::mark).boxed(),
        path!("bugs" / String / "notes").and(post(Manage)).and(body()).then(actions::note).boxed(),
        path!("bugs" / String / "merge").and(post(Manage)).and(body()).then(actions::merge).boxed(),
        path!("bugs" / String / "split").and(post(Manage)).and(body()).then(actions::split).boxed(),
        path!("crashes" / String).and(read()).then(crashes::one).boxed(),
        path!("crashes" / String / "input").and(read()).then(crashes::input).boxed(),
        path!("crashes" / String / "minimize").and(read()).then(minimize::progress).boxed(),
        path!("crashes" / String / "minimize").and(post(Manage)).and(body()).then(minimize::start).boxed(),
        path!("workers").and(read()).then(workers::list).boxed(),
        path!("campaigns").and(read()).and(query()).then(campaigns::list).boxed(),
        path!("campaigns" / String).and(read()).then(campaigns::one).boxed(),
        path!("campaigns" / String / "switch").and(post(Manage)).then(campaigns::switch).boxed(),
        path!("events").and(read()).and(query()).and(sender()).then(events::stream).boxed(),
        path!("openapi.json").and(get()).map(openapi::document).boxed(),
    ])
}

fn same_site(app: &Arc<App>) -> BoxedFilter<()> {
    let app = Arc::clone(app);
    let check = move |headers: HeaderMap| {
        std::future::ready(app.access.check_site(&headers).map_err(Rejection::from))
    };
    let checked = warp::header::headers_cloned().and_then(check);
    checked.untuple_one().boxed()
}

/// The only way for a handler to get the [`App`], so that none can go without naming its scope.
fn gate(app: &Arc<App>, scope: Option<Scope>) -> Gate {
    let app = Arc::clone(app);
    let admit = move |method: Method, sender: Sender| {
        let app = Arc::clone(&app);
        async move {
            if let Some(scope) = scope {
                let check = move |app: &App| {
                    app.access
                        .check_token(app.service(), &method, &sender, scope)
                };
                app.blocking(check).await?;
            }
            Ok::<_, Rejection>(app)
        }
    };
    let request = warp::method().and(sender());
    request.and_then(admit).boxed()
}

fn finish(app: &App, answer: Answer) -> Response {
    let mut response = answer.into_response();
    app.metrics.count_response(response.status());
    let policy = "default-src 'none'; frame-ancestors 'none'";
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, policy),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
    ] {
        let value = HeaderValue::from_static(value);
        response.headers_mut().entry(name).or_insert(value);
    }
    response
}

fn json(value: &impl Serialize) -> Answer {
    Ok(warp::reply::json(value).into_response())
}

/// For work that has been taken on, and may not be done yet.
fn accepted(value: &impl Serialize) -> Answer {
    Ok(warp::reply::with_status(json(value)?, StatusCode::ACCEPTED).into_response())
}

/// A file for the client to save.
fn download(content_type: &str, name: &str, content: Counted) -> Answer {
    let disposition = format!("attachment; filename=\"{name}\"");
    let response = warp::http::Response::builder()
        .header(CONTENT_TYPE, content_type)
        .header(CONTENT_DISPOSITION, disposition)
        .body(Bytes::from_owner(content));
    Ok(response.into_response())
}
