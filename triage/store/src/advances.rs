//! Moves many queued crashes on with one flush, as results from many workers need.

use crate::records::encode;
use crate::{Crash, CrashId, Digest, Error, Group, Report, Store, Ticket, key};

/// What has become of a queued crash.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Advance {
    /// It has this look, and still waits to be traced.
    Looked(Ticket, Digest),
    /// It has been examined.
    Settled {
        /// Its place in the queue.
        ticket: Ticket,
        /// The crash, with a standing whose report is from [`Store::stage_report`].
        crash: Box<Crash>,
        /// The group that its standing names.
        group: Option<Box<Group>>,
        /// What the result depends on.
        conditions: Digest,
        /// How it looks, if that has not been noted yet.
        look: Option<Digest>,
    },
}

impl Store {
    /// The crash with each of these ids, if there is one.
    pub fn crashes(&self, ids: &[CrashId]) -> Result<Vec<Option<Crash>>, Error> {
        self.transact(|transaction| ids.iter().map(|id| transaction.crash(*id)).collect())
    }

    /// Writes a report, which is durable only after [`Self::advance`].
    pub fn stage_report(&self, report: &Report) -> Result<Digest, Error> {
        self.stage_file(&encode(report))
    }

    /// Records all of these, and says of each whether it settled a crash. One that is no longer
    /// queued, or that has got a result meanwhile, stays as it is.
    pub fn advance(&self, advances: &[Advance]) -> Result<Vec<bool>, Error> {
        let reports = advances.iter().filter_map(|advance| match advance {
            Advance::Settled { crash, .. } => crash.standing.report(),
            Advance::Looked(..) => None,
        });
        self.sync_files(&Vec::from_iter(reports))?;
        self.transact(|transaction| {
            let apply = |advance: &Advance| match advance {
                Advance::Looked(ticket, look) => {
                    transaction.rank_by_look(ticket, *look).map(|()| false)
                }
                Advance::Settled {
                    ticket,
                    crash,
                    group,
                    conditions,
                    look,
                } => {
                    let is_due = transaction.dequeue(ticket, *look)?
                        && (transaction.crash(crash.id)?).is_some_and(|now| ticket.awaits(&now));
                    if is_due {
                        transaction.put(key::result(crash, *conditions), &crash.standing.report());
                        transaction.refile(crash, group.as_deref())?;
                    }
                    Ok(is_due)
                }
            };
            advances.iter().map(apply).collect()
        })
    }
}
