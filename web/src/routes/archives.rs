//! Turns the archives of an upload into the inputs that they hold.

use crate::body::{Counted, Memory};
use crate::problem::Problem;
use bytes::Bytes;
use rootward_fuzzer_bridge::archive::{self, Error, Limits};
use rootward_service::{Input, Queue};
use std::fs;
use std::io::{Cursor, ErrorKind};
use warp::http::StatusCode;

/// How many of a request's files are tried, since each may cost as much as the limits allow.
const MOST_ARCHIVES: usize = 16;
const LIMITS: Limits = Limits {
    entries: 10_000,
    bytes: Queue::MAX_INPUT_BYTES,
};

/// An archive that may itself be a crash stays, before its members: no target runs here to tell.
pub fn unpack(inputs: Vec<Input<Bytes>>, memory: &Memory) -> Result<Vec<Input<Bytes>>, Problem> {
    let (mut all, mut archives) = (Vec::new(), 0);
    for input in inputs {
        let (name, mut file) = (input.name.path(), Cursor::new(&input.content[..]));
        if !archive::is_archive(name, &mut file) {
            all.push(input);
            continue;
        }
        archives += 1;
        if archives > MOST_ARCHIVES {
            let message = format!(
                "the body has over {MOST_ARCHIVES} archives; send the rest in another, or if they are inputs themselves, add ?unpack=false"
            );
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        // The folder for temporary files may be in memory, too.
        let room = memory.reserve(LIMITS.bytes)?;
        let folder = tempfile::tempdir().map_err(Problem::internal)?;
        let unpacked = match archive::unpack(name, file, LIMITS, folder.path()) {
            Ok(Some(unpacked)) => unpacked,
            Err(Error::Unreadable(why)) if why.kind() == ErrorKind::StorageFull => {
                return Err(Problem::new(StatusCode::INSUFFICIENT_STORAGE, why));
            }
            // A fuzzer's archives are mostly damaged.
            Ok(None) | Err(Error::Unreadable(_)) => {
                all.push(input);
                continue;
            }
            Err(why) => return Err(refusal(&input, &why)),
        };
        drop(room);
        if !unpacked.is_surely_a_bundle || unpacked.found.inputs.is_empty() {
            all.push(input.clone());
        }
        for path in &unpacked.found.inputs {
            let bytes = fs::read(path).map_err(Problem::internal)?;
            let permit = memory.reserve(bytes.len() as u64)?;
            let within = path.strip_prefix(&unpacked.folder).unwrap_or(path);
            all.push(Input {
                name: name.join(within).into(),
                content: Bytes::from_owner(Counted { bytes, permit }),
            });
        }
    }
    Ok(all)
}

fn refusal(input: &Input<Bytes>, why: &Error) -> Problem {
    let status = match why {
        Error::Unsupported(_) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        _ => StatusCode::PAYLOAD_TOO_LARGE,
    };
    let message = format!(
        "cannot unpack {}: {why}; send its files, or if it is an input itself, send it with \
         ?unpack=false or without its extension",
        input.name
    );
    Problem::new(status, message)
}
