//! Inputs coming in: one as a raw body, or many as multipart.

use super::{accepted, archives};
use crate::app::App;
use crate::body::Body;
use crate::params::{self, Query};
use crate::problem::Problem;
use crate::route::Answer;
use bytes::Bytes;
use rootward_service::{Arrival, CrashId, Input, Queue};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::convert::Infallible;
use std::sync::Arc;
use warp::http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use warp::http::{HeaderMap, StatusCode};

const MAX_FILES: usize = 1000;
const MAX_NAME_BYTES: usize = 1024;
/// Lets an input of the largest size come as multipart too.
const FRAMING_BYTES: u64 = 512 << 10;

/// Other parameters are let pass: no crash should be lost over one.
#[derive(Deserialize, JsonSchema)]
pub struct Naming {
    /// What to call a raw body.
    name: Option<String>,
    /// Whether to take the files in zip and tar archives, as it does by default.
    unpack: Option<bool>,
}

pub async fn upload(
    target: String,
    app: Arc<App>,
    query: Query,
    headers: HeaderMap,
    body: Body,
) -> Answer {
    let target = params::target(&target)?;
    let naming = query.parse::<Naming>()?;
    let name = input_name(naming.name.as_deref())?;
    let boundary = boundary(&headers)?;
    if boundary.is_some() || !body.is_small() {
        // A wrong name is refused before the client has sent much, and whatever it sends.
        let name = target.clone();
        app.blocking(move |app| Ok(app.service().target(&name)?))
            .await?;
    }

    let limit = Queue::MAX_INPUT_BYTES + boundary.as_ref().map_or(0, |_| FRAMING_BYTES);
    let content = body.read(limit, &app.memory).await?;
    let (inputs, _copies) = match boundary {
        Some(boundary) => {
            let copies = app.memory.reserve(content.len() as u64)?;
            (files(content, boundary).await?, Some(copies))
        }
        None => {
            let name = name.into();
            (vec![Input { name, content }], None)
        }
    };
    app.blocking(move |app| {
        let inputs = match naming.unpack {
            Some(false) => inputs,
            _ => archives::unpack(inputs, &app.memory)?,
        };
        let arrivals = app.queue.submit(&target, &inputs)?;
        receipt(app, &inputs, &arrivals)
    })
    .await
}

#[derive(Serialize, JsonSchema)]
pub struct Receipt {
    /// The first input's crash.
    id: Option<CrashId>,
    crashes: Vec<Received>,
}

#[derive(Serialize, JsonSchema)]
struct Received {
    id: CrashId,
    input: String,
    new: bool,
}

fn receipt(app: &App, inputs: &[Input<Bytes>], arrivals: &[Arrival]) -> Answer {
    let mut crashes = Vec::new();
    for (input, Arrival { crash, is_new }) in inputs.iter().zip(arrivals) {
        app.metrics.count_upload(*is_new);
        crashes.push(Received {
            id: crash.id,
            input: input.name.to_string(),
            new: *is_new,
        });
    }
    let id = crashes.first().map(|it| it.id);
    accepted(&Receipt { id, crashes })
}

/// What parts the body, if it is multipart.
fn boundary(headers: &HeaderMap) -> Result<Option<String>, Problem> {
    if (headers.get(CONTENT_ENCODING)).is_some_and(|encoding| encoding != "identity") {
        let message = "the body must not be compressed; send it without Content-Encoding";
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    }
    let kind = headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
    kind.filter(|kind| kind.to_ascii_lowercase().starts_with("multipart/"))
        .map(|kind| multer::parse_boundary(kind).map_err(malformed))
        .transpose()
}

/// The parts that are files. The others are a form's text fields.
async fn files(body: Bytes, boundary: String) -> Result<Vec<Input<Bytes>>, Problem> {
    let whole = futures_util::stream::iter([Ok::<_, Infallible>(body)]);
    let mut parts = multer::Multipart::new(whole, boundary);
    let (mut inputs, mut count) = (Vec::new(), 0);
    while let Some(part) = parts.next_field().await.map_err(malformed)? {
        count += 1;
        if count > MAX_FILES {
            let message = format!("the body has over {MAX_FILES} parts; send the rest in another");
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        if let Some(name) = part.file_name().filter(|name| !name.is_empty()) {
            let name = input_name(Some(name))?.into();
            let content = part.bytes().await.map_err(malformed)?;
            inputs.push(Input { name, content });
        }
    }
    match inputs.is_empty() {
        true => Err(Problem::bad_request(
            "no part of the body is a file; give each a `filename`, as `curl -F input=@FILE` does",
        )),
        false => Ok(inputs),
    }
}

/// A name is only ever shown, and never used as a path.
fn input_name(given: Option<&str>) -> Result<String, Problem> {
    match given {
        None | Some("") => Ok("upload".to_owned()),
        Some(name) if name.len() <= MAX_NAME_BYTES => Ok(name.to_owned()),
        Some(_) => Err(Problem::bad_request(format!(
            "an input's name has up to {MAX_NAME_BYTES} bytes"
        ))),
    }
}

fn malformed(error: multer::Error) -> Problem {
    Problem::bad_request(format!(
        "the body is not valid multipart/form-data: {error}"
    ))
}
