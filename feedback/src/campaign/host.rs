//! Steers the fuzzers that users start themselves, as they announce that they are there.

use super::{Campaign, Error, Notice, Phase, Settings, Status};
use rootward_fuzzer_bridge::{Announcement, AnnouncementFolder, Instance, StartError};
use rootward_service::{Command, Program, Queue, TargetError, TargetName};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

const PAUSE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(30);

/// An output folder, and the target that its instances named.
type Key = (PathBuf, Option<String>);

/// What a host has to say.
#[derive(Debug)]
#[non_exhaustive]
pub enum HostEvent<'a> {
    /// A fuzzer has attached.
    Attached(&'a Status),
    /// Something has happened in its campaign.
    Notice(&'a Status, &'a Notice),
    /// It has ended, and its crashes are queued.
    Ended(&'a Status),
    /// The fuzzer in this folder is not steered, for this reason. It is tried again.
    Refused(&'a Path, &'a str),
}

/// Where fuzzers announce themselves to the servers of a store.
pub fn announcement_folder(store: &Path) -> Result<AnnouncementFolder, StartError> {
    AnnouncementFolder::open(&store.join("bridge"))
}

/// Gives each announced output folder a campaign on a thread of its own, and never returns.
/// `settings` hold where a fuzzer does not name its strategy.
pub fn host(
    queue: Arc<Queue>,
    announcement_folder: AnnouncementFolder,
    settings: Settings,
    tell: impl Fn(HostEvent<'_>) + Send + Sync + 'static,
) {
    let host = Arc::new(Host {
        queue,
        announcement_folder,
        settings,
        tell: Box::new(tell),
    });
    let mut threads: HashMap<Key, JoinHandle<()>> = HashMap::new();
    let mut refusals: HashMap<Key, String> = HashMap::new();
    loop {
        threads.retain(|_, thread| !thread.is_finished());
        let mut announced = host.announced();
        announced.retain(|key, _| !threads.contains_key(key));
        refusals.retain(|key, _| announced.contains_key(key));
        for (key, instances) in announced {
            match host.start(&key, &instances) {
                Ok(thread) => threads.extend(thread.map(|thread| (key, thread))),
                Err(why) => {
                    if refusals.get(&key) != Some(&why) {
                        (host.tell)(HostEvent::Refused(&key.0, &why));
                    }
                    // Its crashes stay in its folder, where `triage` finds them.
                    host.dismiss_ended(&instances);
                    refusals.insert(key, why);
                }
            }
        }
        thread::sleep(PAUSE);
    }
}

struct Host {
    queue: Arc<Queue>,
    announcement_folder: AnnouncementFolder,
    settings: Settings,
    tell: Box<dyn Fn(HostEvent<'_>) + Send + Sync>,
}

impl Host {
    fn announced(&self) -> BTreeMap<Key, Vec<Announcement>> {
        let mut folders = BTreeMap::<_, Vec<_>>::new();
        let mut announcements = self.announcement_folder.announcements();
        // The order decides each one's share of a portfolio.
        announcements.sort_by(|one, other| one.instance.cmp(&other.instance));
        for it in announcements {
            let folder = it.instance.parent().unwrap_or(&it.instance);
            let key = (folder.to_owned(), it.target.clone());
            folders.entry(key).or_default().push(it);
        }
        folders
    }

    fn dismiss_ended(&self, announcements: &[Announcement]) {
        for ended in announcements.iter().filter(|it| !is_alive(it)) {
            if let Err(error) = self.announcement_folder.dismiss(ended) {
                tracing::warn!("cannot forget the fuzzer in {:?}: {error}", ended.instance);
            }
        }
    }

    /// `None` if another process steers it.
    fn start(
        self: &Arc<Self>,
        key: &Key,
        instances: &[Announcement],
    ) -> Result<Option<JoinHandle<()>>, String> {
        let Some(speaker) = instances.iter().max_by_key(|it| is_alive(it)) else {
            return Ok(None);
        };
        let target: TargetName = key.1.as_deref().ok_or("it names no target")?.parse()?;
        let mut settings = self.settings;
        if let Some(name) = &speaker.strategy {
            settings.strategy = name.parse().map_err(|known| format!("{name:?}: {known}"))?;
        }
        let command = command_of(speaker).map_err(|error| error.to_string())?;
        let queue = Arc::clone(&self.queue);
        let campaign = match Campaign::open(queue, &target, &key.0, command, settings) {
            Err(Error::Taken(_)) => return Ok(None),
            opened => opened.map_err(|error| error.to_string())?,
        };
        let (host, key) = (Arc::clone(self), key.clone());
        let builder = thread::Builder::new().name("campaign".to_owned());
        let thread = builder.spawn(move || host.steer(campaign, &key));
        Ok(Some(thread.map_err(|it| Error::Thread(it).to_string())?))
    }

    fn steer(&self, mut campaign: Campaign, key: &Key) {
        (self.tell)(HostEvent::Attached(campaign.status()));
        let instances = loop {
            let instances = self.announced().remove(key).unwrap_or_default();
            for it in &instances {
                campaign.add(Instance::new(&it.instance));
            }
            for notice in campaign.step() {
                (self.tell)(HostEvent::Notice(campaign.status(), &notice));
            }
            let status = campaign.status();
            let is_over = status.counts.pending == 0 || status.problem.is_some();
            match (campaign.has_fuzzer(), status.phase) {
                // One that has come back gets a campaign that is not winding down.
                (true, Phase::Finishing) => break instances,
                (true, _) => {}
                (false, _) if is_over => break instances,
                (false, _) => campaign.wind_down(),
            }
            thread::sleep(campaign.pause());
        };
        match campaign.close() {
            Ok(status) => {
                (self.tell)(HostEvent::Ended(&status));
                self.dismiss_ended(&instances);
            }
            // Its announcements stay, so that the crashes which were not queued get another chance.
            Err(error) => {
                (self.tell)(HostEvent::Refused(&key.0, &error.to_string()));
                thread::sleep(PAUSE_AFTER_FAILURE);
            }
        }
    }
}

fn is_alive(announcement: &Announcement) -> bool {
    Instance::new(&announcement.instance).is_alive()
}

fn command_of(announcement: &Announcement) -> Result<Option<Command>, TargetError> {
    let Some(command) = &announcement.command else {
        return Ok(None);
    };
    Ok(Some(Command {
        program: Program::find(command.program.as_os_str())?,
        args: command.args.clone(),
        folder: announcement.cwd.clone(),
    }))
}
