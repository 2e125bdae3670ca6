//! What has been measured before, under the same conditions.

use super::{Error, Request};
use rootward_hpc::{Event, cpu_name};
use rootward_service::{Collection, Digest};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const COLLECTION: &str = "profiles";
/// It is part of each key, so a record of another version is never found.
const VERSION: u32 = 1;

pub struct Cache<'a> {
    collection: Collection<'a>,
    /// All that a measurement depends on but for its input. Without it nothing is kept.
    conditions: Option<Digest>,
    is_fresh: bool,
}

#[derive(Serialize, Deserialize)]
struct Record<T> {
    version: u32,
    value: T,
}

impl<'a> Cache<'a> {
    pub fn new(request: &Request<'a>, events: &[Event]) -> Result<Self, Error> {
        let conditions = request.service.fingerprint(request.target)?.map(|build| {
            let how = format!("{VERSION} {build} {:?} {}", request.launch, cpu_name());
            Digest::of_parts(events.iter().map(|event| event.name).chain([how.as_str()]))
        });
        Ok(Self {
            collection: request.service.cache(&request.target.name, COLLECTION),
            conditions,
            is_fresh: request.fresh,
        })
    }

    pub fn get<T: DeserializeOwned>(&self, subject: Digest) -> Result<Option<T>, Error> {
        let Some(key) = self.key(subject).filter(|_| !self.is_fresh) else {
            return Ok(None);
        };
        Ok(self.collection.get(&key)?.map(|it: Record<T>| it.value))
    }

    pub fn put_all<T: Serialize>(&self, values: &[(Digest, T)]) -> Result<(), Error> {
        let version = VERSION;
        let records = (values.iter())
            .filter_map(|(subject, value)| Some((self.key(*subject)?, Record { version, value })));
        Ok(self.collection.put_all(&Vec::from_iter(records))?)
    }

    pub fn get_or_measure<T: Serialize + DeserializeOwned>(
        &self,
        subject: Digest,
        measure: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        if let Some(known) = self.get(subject)? {
            return Ok(known);
        }
        let value = measure()?;
        self.put_all(&[(subject, &value)])?;
        Ok(value)
    }

    fn key(&self, subject: Digest) -> Option<String> {
        Some(Digest::of_parts([self.conditions?, subject]).to_string())
    }
}

/// Names one kind of measurement of some inputs.
pub fn subject(kind: &str, inputs: &[Vec<u8>]) -> Digest {
    let inputs = inputs.iter().map(Vec::as_slice);
    Digest::of_parts([kind.as_bytes()].into_iter().chain(inputs))
}
