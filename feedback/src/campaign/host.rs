//! Steers the fuzzers that users start themselves, as they announce that they are there.

use super::{Campaign, Error, Notice, Phase, Settings, Status};
use rootward_fuzzer_bridge::{Announcement, Instance, Lobby, StartError};
use rootward_service::{Command, Program, Queue, TargetName};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

const PAUSE: Duration = Duration::from_secs(1);

/// An output folder, and the target that its instances named.
type Key = (PathBuf, Option<String>);
type Tell = Arc<dyn Fn(Tidings<'_>) + Send + Sync>;

/// What a host has to say.
#[derive(Debug)]
#[non_exhaustive]
pub enum Tidings<'a> {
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
pub fn lobby(store: &Path) -> Result<Lobby, StartError> {
    Lobby::open(&store.join("bridge"))
}

/// Gives each announced output folder a campaign on a thread of its own, and never returns.
pub fn host(queue: &Arc<Queue>, lobby: &Lobby, tell: impl Fn(Tidings<'_>) + Send + Sync + 'static) {
    let tell: Tell = Arc::new(tell);
    let mut threads: HashMap<Key, JoinHandle<()>> = HashMap::new();
    let mut refusals: HashMap<Key, String> = HashMap::new();
    loop {
        threads.retain(|_, thread| !thread.is_finished());
        let announced = announced(lobby);
        refusals.retain(|key, _| announced.contains_key(key));
        for (key, instances) in announced {
            if threads.contains_key(&key) {
                continue;
            }
            match start(queue, lobby, &key, &instances, &tell) {
                Ok(thread) => threads.extend(thread.map(|thread| (key, thread))),
                Err(why) => {
                    if refusals.get(&key) != Some(&why) {
                        tell(Tidings::Refused(&key.0, &why));
                    }
                    // Its crashes stay in its folder, where `triage` finds them.
                    dismiss_ended(lobby, &instances);
                    refusals.insert(key, why);
                }
            }
        }
        thread::sleep(PAUSE);
    }
}

fn announced(lobby: &Lobby) -> BTreeMap<Key, Vec<Announcement>> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    let mut announcements = lobby.announcements();
    // The order decides each one's share of a portfolio, which a restart should not change.
    announcements.sort_by(|one, other| one.instance.cmp(&other.instance));
    for it in announcements {
        let folder = it.instance.parent().unwrap_or(&it.instance);
        let key = (folder.to_owned(), it.target.clone());
        folders.entry(key).or_default().push(it);
    }
    folders
}

fn is_alive(announcement: &Announcement) -> bool {
    let report = Instance::new(&announcement.instance).report();
    report.is_some_and(|report| report.is_alive)
}

fn dismiss_ended(lobby: &Lobby, announcements: &[Announcement]) {
    for ended in announcements.iter().filter(|it| !is_alive(it)) {
        if let Err(error) = lobby.dismiss(ended) {
            tracing::warn!("cannot forget the fuzzer in {:?}: {error}", ended.instance);
        }
    }
}

/// `None` if another server steers it.
fn start(
    queue: &Arc<Queue>,
    lobby: &Lobby,
    key: &Key,
    instances: &[Announcement],
    tell: &Tell,
) -> Result<Option<JoinHandle<()>>, String> {
    // A run that has ended may have had another strategy.
    let Some(first) = instances
        .iter()
        .find(|it| is_alive(it))
        .or(instances.first())
    else {
        return Ok(None);
    };
    let (target, command, settings) = wishes(first)?;
    let campaign = match Campaign::open(Arc::clone(queue), &target, &key.0, command, settings) {
        Err(Error::Taken(_)) => return Ok(None),
        opened => opened.map_err(|error| error.to_string())?,
    };
    let (lobby, key, tell) = (lobby.clone(), key.clone(), Arc::clone(tell));
    let builder = thread::Builder::new().name("campaign".to_owned());
    let thread = builder.spawn(move || steer(campaign, &lobby, &key, &*tell));
    Ok(Some(thread.map_err(|it| Error::Thread(it).to_string())?))
}

fn wishes(it: &Announcement) -> Result<(TargetName, Command, Settings), String> {
    let target = it.target.as_deref().ok_or("it names no target")?.parse()?;
    let mut settings = Settings::default();
    if let Some(name) = &it.strategy {
        settings.strategy = name.parse().map_err(|known| format!("{name:?}: {known}"))?;
    }
    let command = (it.command.as_ref()).ok_or("it has not said what it runs")?;
    let command = Command {
        program: Program::find(command.program.as_os_str()).map_err(|it| it.to_string())?,
        args: command.args.clone(),
        folder: it.cwd.clone(),
    };
    Ok((target, command, settings))
}

fn steer(mut campaign: Campaign, lobby: &Lobby, key: &Key, tell: &dyn Fn(Tidings<'_>)) {
    tell(Tidings::Attached(campaign.status()));
    let instances = loop {
        let instances = announced(lobby).remove(key).unwrap_or_default();
        for it in &instances {
            campaign.add(Instance::new(&it.instance));
        }
        for notice in campaign.step() {
            tell(Tidings::Notice(campaign.status(), &notice));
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
        Ok(status) => tell(Tidings::Ended(&status)),
        Err(error) => tell(Tidings::Refused(&key.0, &error.to_string())),
    }
    dismiss_ended(lobby, &instances);
}
