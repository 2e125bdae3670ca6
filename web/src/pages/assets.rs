//! The stylesheet, the scripts and the icon, which are part of the binary.

use crate::problem::Problem;
use crate::route::{Answer, typed};
use rootward_service::Digest;
use std::sync::LazyLock;
use warp::http::HeaderValue;
use warp::http::header::CACHE_CONTROL;

/// A name, and the files that are joined to make it.
macro_rules! asset {
    ($name:literal) => {
        asset!($name: $name)
    };
    ($name:literal: $($file:literal),+) => {
        ($name, concat!($(include_str!(concat!("../../assets/", $file))),+))
    };
}

const ASSETS: &[(&str, &str)] = &[
    asset!("style.css": "base.css", "parts.css", "lists.css", "story.css", "slice.css", "campaign.css"),
    asset!("icon.svg"),
    asset!("main.js"),
    asset!("actions.js"),
    asset!("api.js"),
    asset!("draft.js"),
    asset!("filters.js"),
    asset!("live.js"),
    asset!("ticks.js"),
    asset!("toast.js"),
    asset!("upload.js"),
];

/// In every asset's path, so that a browser may keep them for good.
static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut hash = Digest::of_parts(ASSETS.iter().map(|(_, content)| content)).to_string();
    hash.truncate(12);
    hash
});

pub fn url(name: &str) -> String {
    format!("/assets/{}/{name}", *VERSION)
}

pub fn serve(version: String, name: String) -> Answer {
    let asset = ASSETS.iter().find(|(known, _)| *known == name);
    let (_, content) = asset.ok_or_else(|| Problem::not_found("there is no such file"))?;
    let content_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        _ => "image/svg+xml",
    };
    let mut response = typed(content_type, *content)?;
    if version == *VERSION {
        let for_good = HeaderValue::from_static("max-age=31536000, immutable");
        response.headers_mut().insert(CACHE_CONTROL, for_good);
    }
    Ok(response)
}
