//! Finds campaigns, with their counts brought up to date.

use super::journal::{Journal, stored};
use super::records::{Phase, Status};
use super::{Error, finds};
use rootward_service::{Service, TargetName};

/// The campaigns of one target or of all, the one that reported last first.
pub fn list(service: &Service, target: Option<&TargetName>) -> Result<Vec<Status>, Error> {
    let stored = stored(service, target)?.into_iter();
    stored.map(|status| current(service, status)).collect()
}

/// The one campaign whose id starts with `prefix`.
pub fn find(service: &Service, prefix: &str) -> Result<Status, Error> {
    let mut matches = stored(service, None)?;
    matches.retain(|status| status.id.starts_with(prefix));
    match matches.pop() {
        None => Err(Error::UnknownCampaign(prefix.to_owned())),
        Some(status) if matches.is_empty() => current(service, status),
        Some(_) => Err(Error::AmbiguousCampaign(prefix.to_owned())),
    }
}

fn current(service: &Service, mut status: Status) -> Result<Status, Error> {
    finds::recount(service, &mut status)?;
    status.is_switch_asked = matches!(status.phase, Phase::Fuzzing | Phase::Stalled)
        && Journal::of(service, &status).is_asked(status.counts.switches + 1)?;
    for text in [&mut status.problem, &mut status.unguided] {
        *text = (text.take()).map(|text| service.without_secrets(&status.target, text));
    }
    Ok(status)
}

/// A target's campaigns that have not stopped. It reads no crash, so the counts are as they last reported.
pub fn under_way(service: &Service, target: &TargetName) -> Result<Vec<Status>, Error> {
    let mut campaigns = stored(service, Some(target))?;
    campaigns.retain(|status| status.phase != Phase::Stopped);
    Ok(campaigns)
}
