//! A campaign's records in the store. It is also how one process asks another's campaign to switch.

use super::Error;
use super::records::{Status, Switch, Training, now};
use rootward_service::{Digest, Service, Shelf, TargetName};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::path::Path;
use std::time::UNIX_EPOCH;

const SHELF: &str = "campaigns";
const VERSION: u32 = 1;
/// How many switches a campaign keeps, and how many trainings.
const KEPT: u64 = 1000;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    record: T,
}

/// A wish that a campaign make one more switch than it had made.
#[derive(Serialize, Deserialize)]
struct Wish {
    number: u64,
    time: u64,
}

/// The records of one campaign.
pub struct Journal<'a> {
    shelf: Shelf<'a>,
    id: String,
}

/// A folder that is deleted and made again starts another campaign.
pub(super) fn id_of(target: &TargetName, folder: &Path) -> String {
    let made = folder.metadata().and_then(|it| it.created()).ok();
    let made = made.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let rest = format!("{target} {}", made.unwrap_or_default().as_nanos());
    let digest = Digest::of_parts([folder.as_os_str().as_encoded_bytes(), rest.as_bytes()]);
    format!("f-{:.16}", digest.to_string())
}

/// The campaigns of one target or of all, the one that reported last first.
pub fn list(service: &Service, target: Option<&TargetName>) -> Result<Vec<Status>, Error> {
    let targets = match target {
        Some(target) => vec![service.target(target)?.name],
        None => service.target_names()?,
    };
    let mut all = Vec::new();
    for target in targets {
        let stored = records::<Status>(&service.shelf(&target, SHELF), "status/")?;
        all.extend(stored.into_iter().map(Status::stopped_if_silent));
    }
    all.sort_by_key(|status| Reverse(status.updated));
    Ok(all)
}

/// The one campaign whose id starts with `prefix`.
pub fn find(service: &Service, prefix: &str) -> Result<Status, Error> {
    let mut matches = list(service, None)?;
    matches.retain(|status| status.id.starts_with(prefix));
    match matches.pop() {
        None => Err(Error::UnknownCampaign(prefix.to_owned())),
        Some(status) if matches.is_empty() => Ok(status),
        Some(_) => Err(Error::AmbiguousCampaign(prefix.to_owned())),
    }
}

fn records<T: DeserializeOwned>(shelf: &Shelf<'_>, prefix: &str) -> Result<Vec<T>, Error> {
    let stored = shelf.list::<Versioned<T>>(prefix)?;
    Ok(stored.into_iter().map(|(_, it)| it.record).collect())
}

impl<'a> Journal<'a> {
    /// That of the campaign with this status.
    pub fn of(service: &'a Service, status: &Status) -> Self {
        Self::new(service, &status.target, &status.id)
    }

    pub(super) fn new(service: &'a Service, target: &TargetName, id: &str) -> Self {
        Self {
            shelf: service.shelf(target, SHELF),
            id: id.to_owned(),
        }
    }

    /// Its latest switches, the oldest first.
    pub fn switches(&self) -> Result<Vec<Switch>, Error> {
        records(&self.shelf, &self.key("switch"))
    }

    /// Its latest trainings, the oldest first.
    pub fn trainings(&self) -> Result<Vec<Training>, Error> {
        records(&self.shelf, &self.key("training"))
    }

    /// Asks for a switch, which whoever steers the campaign makes within a second or so.
    pub fn ask_to_switch(&self, status: &Status) -> Result<(), Error> {
        if let Some(bar) = status.bar_to_switching() {
            return Err(Error::CannotSwitch(bar));
        }
        let (number, time) = (status.counts.switches + 1, now());
        self.put(&self.key("wish"), Wish { number, time })
    }

    /// Whether someone has asked for the switch of this number since `since`.
    pub(super) fn is_asked(&self, number: u64, since: u64) -> Result<bool, Error> {
        let wish = self.get::<Wish>(&self.key("wish"))?;
        Ok(wish.is_some_and(|wish| wish.number == number && wish.time >= since))
    }

    pub(super) fn status(&self) -> Result<Option<Status>, Error> {
        self.get(&self.key("status"))
    }

    pub(super) fn put_status(&self, status: &Status) -> Result<(), Error> {
        self.put(&self.key("status"), status)
    }

    pub(super) fn add_switch(&self, switch: &Switch) -> Result<(), Error> {
        self.add("switch", switch.number, switch)
    }

    pub(super) fn add_training(&self, training: &Training) -> Result<(), Error> {
        self.add("training", training.number, training)
    }

    fn add(&self, kind: &str, number: u64, record: impl Serialize) -> Result<(), Error> {
        let key = |number: u64| format!("{}/{number:012}", self.key(kind));
        if number > KEPT {
            self.shelf.delete(&key(number - KEPT))?;
        }
        self.put(&key(number), record)
    }

    fn key(&self, kind: &str) -> String {
        format!("{kind}/{}", self.id)
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Error> {
        match self.shelf.get::<Versioned<T>>(key)? {
            Some(stored) if stored.version > VERSION => Err(Error::Newer(self.id.clone())),
            stored => Ok(stored.map(|it| it.record)),
        }
    }

    fn put(&self, key: &str, record: impl Serialize) -> Result<(), Error> {
        let version = VERSION;
        Ok(self.shelf.put(key, &Versioned { version, record })?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::campaign::Phase;
    use rootward_service::{Command, Definition, Program};
    use serde_json::{Value, json};

    /// As the first release with campaigns stored them.
    const STORED: &str = include_str!("stored.json");
    const ID: &str = "f-0123456789abcdef";

    fn store_with_a_campaign() -> (tempfile::TempDir, Service, TargetName) {
        let folder = tempfile::tempdir().unwrap();
        let service = Service::create(folder.path()).unwrap();
        let command = Command {
            program: Program::find("true".as_ref()).unwrap(),
            args: Vec::new(),
            folder: "/".into(),
        };
        let definition = Definition {
            command: Some(command),
            ..Definition::default()
        };
        let target = service.add_target("app".parse().unwrap(), definition);
        let name = target.unwrap().name;
        let records: Vec<(String, Value)> = serde_json::from_str(STORED).unwrap();
        service.shelf(&name, SHELF).put_all(&records).unwrap();
        (folder, service, name)
    }

    #[test]
    fn stored_records_open_and_a_campaign_that_fell_silent_is_stopped() {
        let (_folder, service, _) = store_with_a_campaign();
        let status = find(&service, "f-01").unwrap();
        assert_eq!((status.phase, status.counts.vetoes), (Phase::Stopped, 13));
        let journal = Journal::of(&service, &status);
        assert_eq!(journal.switches().unwrap().pop(), status.last_switch);
        assert!(journal.trainings().unwrap()[0].adopted);
        let asked = journal.ask_to_switch(&status);
        assert!(matches!(asked, Err(Error::CannotSwitch(_))));
    }

    #[test]
    fn the_oldest_switch_makes_room() {
        let (_folder, service, name) = store_with_a_campaign();
        let journal = Journal::new(&service, &name, ID);
        let first = journal.switches().unwrap().remove(0);
        let numbers_after = |number| {
            let first = first.clone();
            journal.add_switch(&Switch { number, ..first }).unwrap();
            Vec::from_iter(journal.switches().unwrap().iter().map(|it| it.number))
        };
        assert_eq!(numbers_after(KEPT), [1, KEPT]);
        assert_eq!(numbers_after(KEPT + 1), [KEPT, KEPT + 1]);
    }

    #[test]
    fn a_wish_holds_for_one_switch_of_one_run() {
        let (_folder, service, name) = store_with_a_campaign();
        let journal = Journal::new(&service, &name, ID);
        let (status, before) = (journal.status().unwrap().unwrap(), now());
        journal.ask_to_switch(&status).unwrap();
        let is_asked = |number, since| journal.is_asked(number, since).unwrap();
        assert!(is_asked(2, before));
        assert!(!is_asked(3, before) && !is_asked(2, now() + 1));
    }

    #[test]
    fn a_campaign_of_a_later_release_is_not_resumed() {
        let (_folder, service, name) = store_with_a_campaign();
        let journal = Journal::new(&service, &name, ID);
        let key = journal.key("status");
        let mut record: Value = journal.shelf.get(&key).unwrap().unwrap();
        record["version"] = json!(VERSION + 1);
        journal.shelf.put(&key, &record).unwrap();
        assert!(matches!(journal.status(), Err(Error::Newer(_))));
    }
}
