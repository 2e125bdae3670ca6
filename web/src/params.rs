//! The parts of a URL. One that is wrong gets an error that says why, and not a bare 404.

use crate::problem::Problem;
use percent_encoding::percent_decode_str;
use rootward_service::{IdPrefix, TargetName};
use serde::de::DeserializeOwned;
use std::convert::Infallible;
use warp::Filter;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

/// A query string that has not been read.
pub struct Query(String);

pub fn query() -> impl Filter<Extract = (Query,), Error = Infallible> + Copy {
    let none = warp::any().map(String::new);
    warp::query::raw().or(none).unify().map(Query)
}

impl Query {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        serde_urlencoded::from_str(&self.0)
            .map_err(|error| Problem::bad_request(format!("the query is wrong: {error}")))
    }
}

pub fn target(segment: &str) -> Result<TargetName, Problem> {
    let name = percent_decode_str(segment).decode_utf8_lossy().parse();
    name.map_err(|why| Problem::not_found(format!("there is no such target: {why}")))
}

pub fn bug(text: &str) -> Result<IdPrefix, Problem> {
    id(text, 'b', "bug")
}

pub fn crash(text: &str) -> Result<IdPrefix, Problem> {
    id(text, 'c', "crash")
}

fn id(text: &str, letter: char, thing: &str) -> Result<IdPrefix, Problem> {
    let id = text.parse().ok();
    id.filter(|id: &IdPrefix| id.to_string().starts_with(letter))
        .ok_or_else(|| {
            Problem::not_found(format!(
                "there is no such {thing}: its id is `{letter}-`, then up to 16 hex digits"
            ))
        })
}

/// The length of a page.
pub fn limit(asked: Option<usize>) -> Result<usize, Problem> {
    match asked.unwrap_or(DEFAULT_LIMIT) {
        limit @ 1..=MAX_LIMIT => Ok(limit),
        _ => Err(Problem::bad_request(format!(
            "`limit` is from 1 to {MAX_LIMIT}"
        ))),
    }
}
