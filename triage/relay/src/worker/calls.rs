//! What a worker asks of the server whose job it has.

use super::{Halt, Shared};
use crate::objects::{self, Miss};
use crate::protocol::{self, About, BEAT, Call, JobId, LEASE_BEATS, MAX_ANSWER_BYTES, Reply};
use async_nats::RequestErrorKind;
use rootward_service::remote::{Answer, Content, Digest};
use std::fs::File;
use std::io::Seek;
use std::time::Duration;
use tokio::time::sleep;

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const MOST_SPOILT_COPIES: u32 = 3;
/// Calls that get no reply in time, although the server is there.
const MOST_TIMEOUTS: u32 = 24;

impl Shared {
    /// A server that is not there has ended, or will offer the job again when it is back.
    pub(super) async fn may_start(&self, job: JobId) -> bool {
        self.call(job, About::Start, &[], 0).await == Reply::Yes
    }

    /// Calls until there is a reply. The server may be absent for `absences` beats, as when it
    /// comes back to NATS later than this worker.
    async fn call(&self, job: JobId, about: About, content: &[u8], mut absences: u32) -> Reply {
        let call = Call {
            worker: self.id,
            job: job.number,
            about,
        };
        let mut timeouts = MOST_TIMEOUTS;
        while !self.is_leaving() {
            if self.link.is_up() {
                let subject = protocol::server_subject(job.server);
                let message = protocol::encode(&call, content).into();
                let left = match self.link.client.request(subject, message).await {
                    Ok(reply) => {
                        return protocol::decode(&reply.payload).map_or(Reply::Unwanted, |it| it.0);
                    }
                    Err(error) if error.kind() == RequestErrorKind::TimedOut => &mut timeouts,
                    Err(_) => &mut absences,
                };
                match left.checked_sub(1) {
                    Some(fewer) => *left = fewer,
                    None => break,
                }
            }
            sleep(BEAT).await;
        }
        Reply::Unwanted
    }

    /// Fills `file` from the object store, where the server puts what is missing or spoilt.
    pub(super) async fn fetch(
        &self,
        job: JobId,
        content: Content,
        file: &mut File,
    ) -> Result<(), Halt> {
        let (mut spoilt, mut spoilt_copies, mut pause) = (None, 0, FIRST_PAUSE);
        loop {
            file.set_len(0).and_then(|()| file.rewind())?;
            let unusable = match objects::get(&self.link, content, spoilt.as_deref(), file).await {
                Ok(copy) => match file.rewind().and_then(|()| Digest::of_reader(&*file))? {
                    digest if digest == content.digest => return Ok(()),
                    _ => Some(copy),
                },
                Err(Miss::Spoilt(copy)) => Some(copy),
                Err(Miss::Absent) => None,
                Err(Miss::Sink(error)) => return Err(error.into()),
            };
            spoilt_copies += u32::from(unusable.is_some());
            spoilt = unusable.or(spoilt);
            if spoilt_copies == MOST_SPOILT_COPIES {
                return Err(Halt::Missing("the server's copy is damaged".to_owned()));
            }
            let spoilt = spoilt.clone();
            let need = About::Need { content, spoilt };
            match self.call(job, need, &[], LEASE_BEATS).await {
                Reply::Unwanted => return Err(Halt::Unwanted),
                Reply::Failed(why) => return Err(Halt::Missing(why)),
                Reply::Refused(why) => return Err(Halt::Unfit(why)),
                Reply::Yes | Reply::Wait => sleep(pause).await,
            }
            pause = (pause * 2).min(BEAT);
        }
    }

    /// Returns once the answer is safe in the server's store, or is not wanted there.
    pub(super) async fn deliver(&self, job: JobId, answer: &Answer) {
        let (stored, enclosed) = match self.wrap(job, answer).await {
            Ok(wrapped) => wrapped,
            Err(instead) => (None, serde_json::to_vec(&instead).unwrap_or_default()),
        };
        let done = || self.call(job, About::Done { stored }, &enclosed, LEASE_BEATS);
        while done().await == Reply::Wait {
            sleep(BEAT).await;
        }
    }

    /// An answer as it is sent: in the object store, or enclosed. An error is sent in its place.
    async fn wrap(
        &self,
        job: JobId,
        answer: &Answer,
    ) -> Result<(Option<Content>, Vec<u8>), Answer> {
        let json = serde_json::to_vec(answer).unwrap_or_default();
        let size = json.len() as u64;
        if json.len() <= self.link.message_room() {
            return Ok((None, json));
        }
        if size > MAX_ANSWER_BYTES {
            return Err(Answer::too_large());
        }
        let digest = Digest::of(&json);
        match objects::put(&self.link, job.answer_name(), None, json.as_slice()).await {
            Ok(()) => Ok((Some(Content { digest, size }), Vec::new())),
            Err(error) => Err(Answer::Died(format!(
                "gave a result that NATS refused: {error}"
            ))),
        }
    }
}
