//! Crashes, their results, and the groups that they are in.

use crate::transaction::Transaction;
use crate::{
    Arrival, Crash, CrashId, Digest, Error, Group, IdPrefix, OsText, Standing, Store, Target,
    TargetName, key,
};

impl Store {
    /// Takes in an input. The same content for the same target gives the crash that it gave before.
    pub fn add_crash(
        &self,
        target: &TargetName,
        name: OsText,
        content: &[u8],
    ) -> Result<Crash, Error> {
        let new = Crash::new(target, name, self.put_file(content)?, content.len());
        self.transact(|transaction| Ok(transaction.admit(&new)?.crash))
    }

    /// Writes an input's content, and returns the crash that it makes. Neither is durable before
    /// [`Self::enqueue`] or [`Self::add_crashes`].
    pub fn prepare_crash(
        &self,
        target: &TargetName,
        name: OsText,
        content: &[u8],
    ) -> Result<Crash, Error> {
        let input = self.stage_file(content)?;
        Ok(Crash::new(target, name, input, content.len()))
    }

    /// Takes in crashes from [`Self::prepare_crash`] with one flush, and queues none of them.
    pub fn add_crashes(&self, crashes: &[Crash]) -> Result<Vec<Crash>, Error> {
        self.sync_files(&Vec::from_iter(crashes.iter().map(|crash| crash.input)))?;
        self.transact(|transaction| {
            let admit = |new| Ok(transaction.admit(new)?.crash);
            crashes.iter().map(admit).collect()
        })
    }

    /// The crash with this id, if there is one.
    pub fn crash(&self, id: CrashId) -> Result<Option<Crash>, Error> {
        self.transact(|transaction| transaction.crash(id))
    }

    /// Up to `limit` ids of crashes that start with `prefix`.
    pub fn crash_ids(&self, prefix: &IdPrefix, limit: usize) -> Result<Vec<CrashId>, Error> {
        let entries =
            self.scan_entries::<String>(&format!("{}{prefix}", key::CRASHES), None, limit)?;
        Ok(entries
            .iter()
            .filter_map(|(key, _)| key.strip_prefix(key::CRASHES)?.parse().ok())
            .collect())
    }

    /// The report of an earlier run of this crash under the same conditions.
    pub fn result(&self, crash: &Crash, conditions: Digest) -> Result<Option<Digest>, Error> {
        self.get(&key::result(crash, conditions))
    }

    /// Records what a crash did under some conditions, and moves it to where that puts it.
    /// `group` is the group that a [`Standing::Grouped`] names.
    pub fn settle(
        &self,
        crash: &Crash,
        conditions: Digest,
        group: Option<&Group>,
    ) -> Result<(), Error> {
        self.settle_all(&[(crash, group)], conditions)
    }

    /// The same for many crashes, with one flush.
    pub fn settle_all(
        &self,
        crashes: &[(&Crash, Option<&Group>)],
        conditions: Digest,
    ) -> Result<(), Error> {
        self.transact(|transaction| {
            crashes.iter().try_for_each(|&(crash, group)| {
                transaction.require(&crash.target)?;
                if let Some(report) = crash.standing.report() {
                    transaction.put(key::result(crash, conditions), &report);
                }
                transaction.refile(crash, group)
            })
        })
    }

    /// Every group of a target.
    pub fn groups(&self, target: &TargetName) -> Result<Vec<Group>, Error> {
        self.scan(&key::groups(target), None, usize::MAX)
    }

    /// A page of a group's crashes, smallest input first.
    pub fn members(
        &self,
        target: &TargetName,
        group: Digest,
        after: Option<&Crash>,
        limit: usize,
    ) -> Result<Vec<Crash>, Error> {
        self.scan(
            &key::members_of(target, group),
            after.map(key::member),
            limit,
        )
    }

    /// The crash with the smallest input in a group.
    pub fn smallest(&self, target: &TargetName, group: Digest) -> Result<Option<Crash>, Error> {
        Ok(self.members(target, group, None, 1)?.pop())
    }

    /// The smallest inputs that did not crash.
    pub fn unreproduced(&self, target: &TargetName, limit: usize) -> Result<Vec<Crash>, Error> {
        self.scan(&key::unreproduced(target), None, limit)
    }

    /// The smallest inputs that have not been run.
    pub fn pending(&self, target: &TargetName, limit: usize) -> Result<Vec<Crash>, Error> {
        self.scan(&key::pending(target), None, limit)
    }

    /// How many inputs did not crash, and how many have not been run.
    pub fn ungrouped_counts(&self, target: &TargetName) -> Result<(u64, u64), Error> {
        let count = |list| {
            self.get(&key::count(target, list))
                .map(Option::unwrap_or_default)
        };
        Ok((count(key::UNREPRODUCED)?, count(key::PENDING)?))
    }
}

impl Crash {
    fn new(target: &TargetName, name: OsText, input: Digest, size: usize) -> Self {
        Self {
            id: CrashId::of(target, input),
            target: target.clone(),
            name,
            input,
            size: size as u64,
            received: crate::now(),
            standing: Standing::Pending,
        }
    }
}

impl CrashId {
    /// The id that this input has in this target.
    pub fn of(target: &TargetName, input: Digest) -> Self {
        Digest::of_parts([target.as_str().as_bytes(), input.as_ref()]).into()
    }
}

impl Transaction<'_> {
    pub(crate) fn admit(&mut self, new: &Crash) -> Result<Arrival, Error> {
        self.require(&new.target)?;
        let (crash, is_new) = match self.crash(new.id)? {
            Some(old) if old.input == new.input && old.target == new.target => (old, false),
            Some(old) => return Err(Error::Damaged(format!("two inputs have the id {}", old.id))),
            None => self.file(new).map(|()| (new.clone(), true))?,
        };
        Ok(Arrival { crash, is_new })
    }

    pub(crate) fn require(&mut self, target: &TargetName) -> Result<(), Error> {
        match self.get::<Target>(&key::target(target))? {
            Some(_) => Ok(()),
            None => Err(Error::UnknownTarget(target.clone())),
        }
    }

    pub(crate) fn crash(&mut self, id: CrashId) -> Result<Option<Crash>, Error> {
        match self.get::<String>(&key::crash(id))? {
            Some(member) => self.get(&member),
            None => Ok(None),
        }
    }

    /// Moves a crash to where its standing puts it.
    pub(crate) fn refile(&mut self, crash: &Crash, group: Option<&Group>) -> Result<(), Error> {
        if let Some(old) = self.crash(crash.id)? {
            self.unfile(&old)?;
        }
        if let Some(group) = group {
            self.join_group(crash, group)?;
        }
        self.file(crash)
    }

    fn file(&mut self, crash: &Crash) -> Result<(), Error> {
        let member = key::member(crash);
        self.put(key::crash(crash.id), &member);
        self.put(member, crash);
        self.tally(crash, 1)
    }

    fn unfile(&mut self, crash: &Crash) -> Result<(), Error> {
        self.remove(key::member(crash));
        if let Standing::Grouped { group, .. } = crash.standing {
            self.leave_group(crash, group)?;
        }
        self.tally(crash, -1)
    }

    /// Counts the crashes that no group does.
    fn tally(&mut self, crash: &Crash, change: i64) -> Result<(), Error> {
        let key = match crash.standing {
            Standing::Pending => key::count(&crash.target, key::PENDING),
            Standing::Unreproduced { .. } => key::count(&crash.target, key::UNREPRODUCED),
            Standing::Grouped { .. } => return Ok(()),
        };
        self.add(key, change).map(drop)
    }
}
