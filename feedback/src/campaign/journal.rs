//! A campaign's records in the store. It is also how one process asks another's campaign to switch.

use super::records::{Phase, Saved, Status, Switch, Training};
use super::{Error, lock};
use rootward_service::{Collection, Digest, Service, TargetName};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::path::Path;
use std::time::UNIX_EPOCH;

const COLLECTION: &str = "campaigns";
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
}

/// The records of one campaign.
pub struct Journal<'a> {
    collection: Collection<'a>,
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

pub(super) fn stored(service: &Service, target: Option<&TargetName>) -> Result<Vec<Status>, Error> {
    let targets = match target {
        Some(target) => vec![service.target(target)?.name],
        None => service.target_names()?,
    };
    let mut all = Vec::new();
    for target in targets {
        for mut status in records::<Status>(&service.collection(&target, COLLECTION), "status/")? {
            let is_open = status.phase != Phase::Stopped;
            let is_steered = is_open && lock::is_held(service.store_path(), &status.id);
            // It may have stored its last counts and ended since that was read.
            if is_open && !is_steered {
                status = Journal::of(service, &status).status()?.unwrap_or(status);
            }
            status.correct_phase(is_steered);
            all.push(status);
        }
    }
    all.sort_by_key(|status| Reverse(status.updated));
    Ok(all)
}

fn records<T: DeserializeOwned>(
    collection: &Collection<'_>,
    prefix: &str,
) -> Result<Vec<T>, Error> {
    let stored = collection.list::<Versioned<T>>(prefix)?;
    Ok(stored.into_iter().map(|(_, it)| it.record).collect())
}

impl<'a> Journal<'a> {
    /// That of the campaign with this status.
    pub fn of(service: &'a Service, status: &Status) -> Self {
        Self::new(service, &status.target, &status.id)
    }

    pub(super) fn new(service: &'a Service, target: &TargetName, id: &str) -> Self {
        Self {
            collection: service.collection(target, COLLECTION),
            id: id.to_owned(),
        }
    }

    /// Its latest switches, the oldest first.
    pub fn switches(&self) -> Result<Vec<Switch>, Error> {
        records(&self.collection, &self.key("switch"))
    }

    /// Its latest trainings, the oldest first.
    pub fn trainings(&self) -> Result<Vec<Training>, Error> {
        records(&self.collection, &self.key("training"))
    }

    /// Asks for a switch, which whoever steers the campaign makes within a second or so.
    pub fn ask_to_switch(&self, status: &Status) -> Result<(), Error> {
        if let Some(bar) = status.bar_to_switching() {
            return Err(Error::CannotSwitch(bar));
        }
        let number = status.counts.switches + 1;
        self.put(&self.key("wish"), Wish { number })
    }

    /// Whether someone has asked for the switch of this number.
    pub(super) fn is_asked(&self, number: u64) -> Result<bool, Error> {
        let wish = self.get::<Wish>(&self.key("wish"))?;
        Ok(wish.is_some_and(|wish| wish.number == number))
    }

    /// A wish does not outlast the run that it was made of.
    pub(super) fn forget_wish(&self) -> Result<(), Error> {
        Ok(self.collection.delete(&self.key("wish"))?)
    }

    /// The crashes that it has queued for triage.
    pub(super) fn crashes(&self) -> Result<Vec<Saved>, Error> {
        records(&self.collection, &self.key("crash"))
    }

    pub(super) fn add_crashes(&self, crashes: &[Saved]) -> Result<(), Error> {
        let records = crashes.iter().map(|record| {
            let (key, version) = (format!("{}/{}", self.key("crash"), record.crash), VERSION);
            (key, Versioned { version, record })
        });
        Ok(self.collection.put_all(&Vec::from_iter(records))?)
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
            self.collection.delete(&key(number - KEPT))?;
        }
        self.put(&key(number), record)
    }

    fn key(&self, kind: &str) -> String {
        format!("{kind}/{}", self.id)
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Error> {
        match self.collection.get::<Versioned<T>>(key)? {
            Some(stored) if stored.version > VERSION => Err(Error::Newer(self.id.clone())),
            stored => Ok(stored.map(|it| it.record)),
        }
    }

    fn put(&self, key: &str, record: impl Serialize) -> Result<(), Error> {
        let version = VERSION;
        Ok(self.collection.put(key, &Versioned { version, record })?)
    }
}

#[cfg(test)]
mod tests {
    use super::super::Phase;
    use super::super::listing::find;
    use super::*;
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
        let target = service.targets().add("app".parse().unwrap(), definition);
        let name = target.unwrap().name;
        let records: Vec<(String, Value)> = serde_json::from_str(STORED).unwrap();
        service
            .collection(&name, COLLECTION)
            .put_all(&records)
            .unwrap();
        (folder, service, name)
    }

    #[test]
    fn stored_records_open_and_a_silent_campaign_is_stalled_until_its_process_ends() {
        let (_folder, service, _) = store_with_a_campaign();
        let steering = lock::take(service.store_path(), ID).unwrap();
        assert_eq!(find(&service, "f-01").unwrap().phase, Phase::Stalled);
        drop(steering);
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
        (journal.ask_to_switch(&journal.status().unwrap().unwrap())).unwrap();
        let is_asked = |number| journal.is_asked(number).unwrap();
        assert!(is_asked(2) && !is_asked(3));
        journal.forget_wish().unwrap();
        assert!(!is_asked(2));
    }

    #[test]
    fn a_campaign_of_a_later_release_is_not_resumed() {
        let (_folder, service, name) = store_with_a_campaign();
        let journal = Journal::new(&service, &name, ID);
        let key = journal.key("status");
        let mut record: Value = journal.collection.get(&key).unwrap().unwrap();
        record["version"] = json!(VERSION + 1);
        journal.collection.put(&key, &record).unwrap();
        assert!(matches!(journal.status(), Err(Error::Newer(_))));
    }
}
