//! Every key in the database. Names and ids hold no `/`, so no prefix takes in a neighbour.

use crate::{BugId, Build, Crash, CrashId, Digest, Standing, TargetName, Ticket};

pub const TARGETS: &str = "target/";
pub const CRASHES: &str = "crash/";
pub const TOKENS: &str = "token/";
/// Holds a list of `Loss`es, until the user accepts them.
pub const LOSSES: &str = "losses";
pub const QUEUED: &str = "queued";
pub const PENDING: &str = "pending";
pub const UNREPRODUCED: &str = "unreproduced";

// The kinds of record that a target owns, for those who go through them all.
pub const COUNT: &str = "count";
pub const GROUP: &str = "group";
pub const LIFE: &str = "life";
pub const MEMBER: &str = "in";
pub const PLACE: &str = "ticket";
pub const QUEUE: &str = "queue";
pub const COLLECTION: &str = "shelf";

/// Holds a `Target`.
pub fn target(name: &TargetName) -> String {
    format!("{TARGETS}{name}")
}

/// Holds the [`member`] key under which the crash is now.
pub fn crash(id: CrashId) -> String {
    format!("{CRASHES}{id}")
}

/// Is present if the user has accepted that this file is gone.
pub fn written_off(file: Digest) -> String {
    format!("written-off/{file}")
}

/// Starts every key that belongs to a target, but for [`target`] and [`crash`].
pub fn owned_by(target: &TargetName) -> String {
    format!("of/{target}/")
}

pub fn groups(target: &TargetName) -> String {
    format!("{}{GROUP}/", owned_by(target))
}

/// Holds a `Group`.
pub fn group(target: &TargetName, id: Digest) -> String {
    format!("{}{id}", groups(target))
}

pub fn members(target: &TargetName) -> String {
    format!("{}{MEMBER}/", owned_by(target))
}

pub fn pending(target: &TargetName) -> String {
    format!("{}{PENDING}/", members(target))
}

pub fn unreproduced(target: &TargetName) -> String {
    format!("{}{UNREPRODUCED}/", members(target))
}

pub fn members_of(target: &TargetName, group: Digest) -> String {
    format!("{}{group}/", members(target))
}

/// Holds a `Crash`, so that one scan gives a page of them, smallest first.
pub fn member(crash: &Crash) -> String {
    let list = match &crash.standing {
        Standing::Pending => pending(&crash.target),
        Standing::Unreproduced { .. } => unreproduced(&crash.target),
        Standing::Grouped { group, .. } => members_of(&crash.target, *group),
    };
    format!("{list}{:016x}{}", crash.size, crash.id)
}

pub fn queue(target: &TargetName) -> String {
    format!("{}{QUEUE}/", owned_by(target))
}

/// Holds a `Ticket`, so that a scan gives the queue in order.
pub fn ticket(ticket: &Ticket) -> String {
    let (queue, rank) = (queue(&ticket.target), ticket.rank());
    format!("{queue}{rank:016x}{:016x}{}", ticket.queued, ticket.crash)
}

/// Holds the [`ticket`] key of a crash that is queued.
pub fn place_in_queue(target: &TargetName, crash: CrashId) -> String {
    format!("{}{PLACE}/{crash}", owned_by(target))
}

/// Holds how many queued crashes have had this look.
pub fn look(target: &TargetName, look: Digest) -> String {
    format!("{}look/{look}", owned_by(target))
}

/// Holds the state of each bug, as the webhook was last told it.
pub fn announced(target: &TargetName) -> String {
    format!("{}announced", owned_by(target))
}

/// Holds a `Token`.
pub fn token(name: &str) -> String {
    format!("{TOKENS}{name}")
}

/// Holds the length of the [`PENDING`], the [`UNREPRODUCED`] or the [`QUEUED`] list.
pub fn count(target: &TargetName, list: &str) -> String {
    format!("{}{COUNT}/{list}", owned_by(target))
}

/// Holds the digest of a `Report`.
pub fn result(crash: &Crash, conditions: Digest) -> String {
    format!(
        "{}result/{}/{conditions}",
        owned_by(&crash.target),
        crash.id
    )
}

/// Holds the digest of a source file as it was when the build was first triaged.
pub fn source(target: &TargetName, build: Digest, file: &str) -> String {
    let id = Digest::of_parts([build.as_ref(), file.as_bytes()]);
    format!("{}source/{id}", owned_by(target))
}

/// Starts the keys that hold the `KeptFile`s beside a build.
pub fn beside(target: &TargetName, build: &Build) -> String {
    let (program, id) = (build.program.digest, build.id());
    format!("{}beside/{program}/{id}/", owned_by(target))
}

/// The program, if this key starts with [`beside`].
pub fn program_beside(key: &str) -> Option<Digest> {
    let is_beside = owner_and_kind(key)?.1 == "beside";
    key.split('/').nth(3).filter(|_| is_beside)?.parse().ok()
}

/// The target that a key is [`owned_by`], and the word that says what it holds.
pub fn owner_and_kind(key: &str) -> Option<(TargetName, &str)> {
    let mut parts = key.strip_prefix("of/")?.split('/');
    Some((parts.next()?.parse().ok()?, parts.next()?))
}

/// Whether this is a [`result`] or a [`source`] key, which only saves work.
pub fn is_cache(key: &str) -> bool {
    key.starts_with("of/") && matches!(key.split('/').nth(2), Some("result" | "source"))
}

/// Starts the keys of a `Collection`.
pub fn collection(target: &TargetName, name: &str) -> String {
    format!("{}{COLLECTION}/{name}/", owned_by(target))
}

/// Starts the keys of a `Collection` whose records only save work.
pub fn cache(target: &TargetName, name: &str) -> String {
    format!("{}cache/{name}/", owned_by(target))
}

/// Whether this key is in a [`cache`].
pub fn is_in_cache(key: &str) -> bool {
    key.starts_with("of/") && key.split('/').nth(2) == Some("cache")
}

pub fn lives(target: &TargetName) -> String {
    format!("{}{LIFE}/", owned_by(target))
}

/// Holds a `Life`.
pub fn life(target: &TargetName, bug: BugId) -> String {
    format!("{}{bug}", lives(target))
}

/// Holds a list of `Event`s.
pub fn history(target: &TargetName, bug: BugId) -> String {
    format!("{}history/{bug}", owned_by(target))
}

/// Holds a `Pin`.
pub fn pin(target: &TargetName, crash: CrashId) -> String {
    format!("{}pin/{crash}", owned_by(target))
}
