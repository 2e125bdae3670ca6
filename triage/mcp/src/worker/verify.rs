//! The tool that judges a patched build.

use super::gate::{Gate, processors};
use super::limits::{Rebuild, SourceFiles, check_plan, check_target};
use super::shapes::{joined, located, sentence};
use super::{LISTED, Setting, id_of, target_of};
use crate::answer::Refusal;
use crate::calls::VerifyPatch;
use rootward_finding::Finding;
use rootward_report as report;
use rootward_service::{Candidate, Command, Definition, Evidence, Plan, State, Verdict, Verified};
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::sync::OnceLock;

pub fn verify_patch(setting: &Setting, call: &VerifyPatch) -> Result<Value, Refusal> {
    let service = setting.service()?;
    let id = call.id.as_deref().map(id_of).transpose()?;
    let bug = id.map(|id| service.bug_named(&id)).transpose()?;
    let target = match &bug {
        Some(bug) if bug.state == State::Ignored => {
            return Err(Refusal::new(format!(
                "{} is ignored, so it is not verified",
                bug.id
            )));
        }
        Some(bug) => service.target(bug.target())?,
        None => target_of(&service, call.target.as_deref())?,
    };
    check_target(&target)?;
    let registered = service.plan(&target)?;
    check_plan(&setting.folders, &registered)?;
    let sources = SourceFiles::new(&setting.folders, &target, &registered);
    let rebuild = Rebuild {
        folders: &setting.folders,
        target: &target,
        registered: &registered,
        sources: &sources,
    };
    let own = target.setup.build.program.path.path();
    let program = rebuild.admit(call.build.as_deref().unwrap_or(own))?;
    // The service takes up the target's own ASan build if that has been rebuilt too.
    let own_asan = (target.setup.asan.iter()).map(|it| it.program.path.path());
    let asan = match (&call.asan_build, { own_asan }.find(|it| it.exists())) {
        (Some(named), _) => Some(rebuild.admit(named)?),
        (None, own) => own.map(|it| rebuild.admit(it)).transpose()?.and(None),
    };
    let path = program.path().to_owned();
    let examiner = (setting.choose_engine)().map_err(Refusal::new)?.1;
    let (gate, checked) = (Gate::new(setting, &sources, examiner), OnceLock::new());
    let examine = |plan: &Plan, input: &[u8]| {
        // The first plan is the new build's. Later the old build may run, as a control.
        checked
            .get_or_init(|| gate.pass(rebuild.check(plan)))
            .clone()?;
        gate.examine(plan, input, &|_| false)
            .inspect(|_| gate.count(None))
    };
    let command = Command {
        program,
        args: Vec::new(),
        folder: "/".into(),
    };
    let candidate = Candidate {
        definition: Definition {
            command: Some(command),
            asan,
            ..Definition::default()
        },
        jobs: processors(),
        examine: &examine,
    };
    let wanted = bug.map(|it| it.id);
    let all = service.lives().verify_some(&target.name, candidate, &|id| {
        wanted.is_none_or(|it| it == id)
    });
    let mut all = gate.conclude(all)?;
    if all.is_empty() {
        return Err(Refusal::new(format!(
            "{} has no bugs to verify",
            target.name
        )));
    }
    all.sort_by_key(|it| Reverse(it.verdict));
    let fixed = all.iter().filter(|it| it.verdict == Verdict::Fixed).count();
    let hide = |text| service.without_secrets(&target.name, text);
    let is_unchanged = rootward_service::read_input(&path)
        .is_ok_and(|it| rootward_service::Digest::of(&it) == target.setup.build.program.digest);
    Ok(json!({
        "target": target.name,
        "all_fixed": fixed == all.len(),
        "fixed_count": fixed,
        "total": all.len(),
        "bugs": Vec::from_iter(all.iter().take(LISTED).map(|it| verdict(it, &hide))),
        "warning": (is_unchanged && fixed == 0).then_some("this program is the registered one, byte for byte; was it rebuilt?"),
    }))
}

fn verdict(verified: &Verified, hide: &dyn Fn(String) -> String) -> Value {
    let now = |finding: &Finding| {
        let cause = &finding.cause;
        let fields = json!({
            "confidence": cause.confidence,
            "untrusted_ending": hide(report::description(&finding.ending.manner)),
        });
        let title = sentence("title", &cause.fact, hide(report::title(finding)));
        located(&cause.place, None, joined(fields, title))
    };
    let evidence = match &verified.evidence {
        None => json!({}),
        Some(Evidence::Crashed(crash, finding, _)) => json!({"crash": crash, "now": now(finding)}),
        Some(Evidence::Variant(crash, finding, _)) => json!({
            "crash": crash,
            "now": now(finding),
            "why": "the bug's own inputs pass, but this variant of one gets past the patch; \
                    questions about it are answered on the patched build",
        }),
        Some(Evidence::Inconclusive(crash, why)) => {
            json!({"crash": crash, "untrusted_reason": hide(why.clone())})
        }
    };
    let fields = json!({
        "id": verified.bug.id,
        "verdict": verified.verdict,
        "state": verified.state,
        "inputs_run": verified.checked,
        "inputs_passed": verified.passed.len(),
        "variants_run": verified.variants,
    });
    joined(fields, evidence)
}
