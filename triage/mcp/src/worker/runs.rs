//! The tools that add crashes to the store.

use super::bugs::{bytes, crash_named, outline};
use super::gate::{Gate, processors};
use super::limits::{SourceFiles, check_plan, check_target};
use super::shapes::joined;
use super::{LISTED, Setting, id_of, target_of};
use crate::answer::Refusal;
use crate::calls::{Minimize, Triage};
use rootward_runner::SharedFolder;
use rootward_service::{Batch, Plan, Standing};
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

const MOST_INPUTS: usize = 100;
const LISTED_CRASHES: usize = 5;
const USUAL_SECONDS: u64 = 30;
const MOST_SECONDS: u64 = 600;

/// The inputs' paths. Those that came in the call itself are written into `scratch`.
fn inputs(setting: &Setting, call: &Triage, scratch: &Path) -> Result<Vec<PathBuf>, Refusal> {
    let mut paths = Vec::new();
    for path in call.paths.iter().take(MOST_INPUTS + 1) {
        paths.extend(setting.folders.admit_inputs(path, MOST_INPUTS)?);
    }
    if call.paths.len() > MOST_INPUTS
        || !(1..=MOST_INPUTS).contains(&(paths.len() + call.base64.len()))
    {
        return Err(Refusal::new(format!(
            "give 1 to {MOST_INPUTS} inputs, in `paths` or `base64`"
        )));
    }
    for (index, text) in call.base64.iter().enumerate() {
        let name = format!("base64[{index}]");
        let content = data_encoding::BASE64.decode(text.as_bytes());
        let content = content.map_err(|it| Refusal::new(format!("{name} is not base64: {it}")))?;
        paths.push(scratch.join(&name));
        fs::write(scratch.join(&name), content).map_err(Refusal::new)?;
    }
    Ok(paths)
}

pub fn triage(setting: &Setting, call: &Triage) -> Result<Value, Refusal> {
    let service = setting.service()?;
    let target = target_of(&service, call.target.as_deref())?;
    let plan = service.plan(&target)?;
    check_target(&target).and_then(|()| check_plan(&setting.folders, &plan))?;
    let scratch = SharedFolder::new().map_err(Refusal::new)?;
    let paths = inputs(setting, call, scratch.path())?;
    let (engine, examiner) = (setting.choose_engine)().map_err(Refusal::new)?;
    let sources = SourceFiles::new(&setting.folders, &target, &plan);
    let gate = Gate::new(setting, &sources, examiner);
    let batch = Batch {
        inputs: &paths,
        jobs: processors(),
        fresh: false,
        engine: &engine,
        examine: &|plan, input| gate.examine(plan, input, &|_| true),
        screen: None,
        on_done: &|| gate.count(Some(paths.len())),
    };
    let name_of = |it: &Path| it.strip_prefix(scratch.path()).unwrap_or(it).to_owned();
    let listing = service.intake().triage_as(&target, &batch, &name_of);
    let listing = gate.conclude(listing)?;

    let mut bugs = Vec::new();
    for bug in listing.bugs.iter().take(LISTED) {
        let own = bug.crashes.iter().take(LISTED_CRASHES);
        let own = own.map(|it| json!({"id": it.id, "untrusted_name": it.name.to_string()}));
        // A batch's listing is for the store's owner, and may hold the values of `--env`.
        let shown = outline(&service.bug_named(&bug.id.into())?);
        bugs.push(joined(shown, json!({"crashes": Vec::from_iter(own)})));
    }
    let mut others = Vec::new();
    for input in listing.unreproduced.iter().take(LISTED) {
        if let Standing::Unreproduced { reason, .. } = &input.standing {
            let reason = service.without_secrets(&target.name, reason.clone());
            others.push(
                json!({"untrusted_name": input.name.to_string(), "untrusted_reason": reason}),
            );
        }
    }
    let skipped = listing.skipped.iter().take(LISTED);
    let skipped =
        skipped.map(|it| json!({"untrusted_name": it.input.to_string(), "reason": it.reason}));
    Ok(json!({
        "target": target.name,
        "bug_count": listing.bugs.len(),
        "bugs": bugs,
        "not_crashing_count": listing.unreproduced_count,
        "not_crashing": others,
        "skipped": Vec::from_iter(skipped),
    }))
}

pub fn minimize(setting: &Setting, call: &Minimize) -> Result<Value, Refusal> {
    let seconds = call.seconds.unwrap_or(USUAL_SECONDS);
    if !(1..=MOST_SECONDS).contains(&seconds) {
        return Err(Refusal::new(format!(
            "`seconds` can be 1 to {MOST_SECONDS}"
        )));
    }
    let (service, id) = (setting.service()?, id_of(&call.id)?);
    let original = crash_named(&service, &id)?;
    let target = service.target(&original.crash.target)?;
    check_target(&target)?;
    let sources = SourceFiles::new(&setting.folders, &target, &service.plan(&target)?);
    let examiner = (setting.choose_engine)().map_err(Refusal::new)?.1;
    let gate = Gate::new(setting, &sources, examiner);
    let is_known = |file: &str| SourceFiles::named_by(&original.finding).any(|it| it == file);
    let examine = |plan: &Plan, input: &[u8]| {
        gate.examine(plan, input, &is_known)
            .inspect(|_| gate.count(None))
    };
    let done = service
        .lives()
        .minimize(&id, Duration::from_secs(seconds), &examine);
    let done = gate.conclude(done)?;
    let fields = json!({
        "id": done.bug,
        "crash": done.smallest.id,
        "original_size": done.original.size,
        "complete": done.is_complete,
    });
    Ok(joined(fields, bytes(&done.input, 0)))
}
