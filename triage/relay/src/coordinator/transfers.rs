//! What is too large for a message: files that workers ask for, and long answers.

use crate::link::Link;
use crate::objects;
use crate::protocol::{JobId, MAX_ANSWER_BYTES, Reply};
use parking_lot::Mutex;
use rootward_service::remote::{Answer, Content, Digest};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

/// Puts files in the object store, each once however many workers ask.
pub struct Uploads {
    link: Link,
    /// Those under way, and the replies for those that failed, until a worker has been told.
    pending: Arc<Mutex<HashMap<Digest, Option<Reply>>>>,
}

impl Uploads {
    pub fn new(link: Link) -> Self {
        let pending = Arc::default();
        Self { link, pending }
    }

    pub fn supply(&self, digest: Digest, path: &Path, spoilt: Option<String>) -> Reply {
        let earlier = self.pending.lock().insert(digest, None);
        match earlier {
            Some(None) => Reply::Wait,
            Some(Some(failure)) => {
                self.pending.lock().remove(&digest);
                failure
            }
            None => {
                let (link, pending) = (self.link.clone(), Arc::clone(&self.pending));
                let path = path.to_owned();
                tokio::spawn(async move {
                    let breaks = link.breaks();
                    let failure = upload(&link, digest, &path, spoilt).await.err();
                    // The file is not to blame for an outage.
                    match failure.filter(|_| link.is_up() && link.breaks() == breaks) {
                        Some(failure) => pending.lock().insert(digest, Some(failure)),
                        None => pending.lock().remove(&digest),
                    };
                });
                Reply::Wait
            }
        }
    }
}

async fn upload(
    link: &Link,
    digest: Digest,
    path: &Path,
    spoilt: Option<String>,
) -> Result<(), Reply> {
    let file = tokio::fs::File::open(path).await;
    let file =
        file.map_err(|error| Reply::Failed(format!("the server cannot read its copy: {error}")))?;
    let put = async {
        objects::set_up(link).await?;
        objects::put(link, digest, spoilt, file).await
    };
    (put.await).map_err(|error| Reply::Refused(format!("NATS does not take a file: {error}")))
}

pub fn read_answer(json: &[u8]) -> Answer {
    match json.len() as u64 > MAX_ANSWER_BYTES {
        true => Answer::too_large(),
        false => serde_json::from_slice(json).unwrap_or_else(|error| {
            Answer::Died(format!("gave a result that cannot be read ({error})"))
        }),
    }
}

pub async fn fetch_answer(link: &Link, job: JobId, stored: Content) -> Answer {
    if stored.size > MAX_ANSWER_BYTES {
        return Answer::too_large();
    }
    let mut json = Vec::new();
    let digest = job.answer_name();
    let fetched = objects::get(link, Content { digest, ..stored }, None, &mut json).await;
    objects::remove(link, digest).await;
    match fetched.is_ok() && Digest::of(&json) == stored.digest {
        true => read_answer(&json),
        false => Answer::Died("gave a result that was lost on its way".to_owned()),
    }
}
