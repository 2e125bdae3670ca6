//! Records one crash, and keeps it for every question that follows.

use super::bugs::{crash_named, no_crash};
use super::limits::{SourceFiles, check_plan, check_target, launches};
use super::questions::Questions;
use super::source::{Source, modified};
use super::{Setting, id_of, send};
use crate::answer::{Refusal, Reply};
use crate::calls::Call;
use rootward_examiner::{Examiner, Unopened};
use rootward_service::Plan;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant, UNIX_EPOCH};

const QUESTION_TIME: Duration = Duration::from_secs(30);
/// A shorter value is everywhere by chance.
const SHORTEST_SECRET: usize = 4;

/// Fails if the first question's crash cannot be recorded.
pub fn answer_all(setting: &Setting, first: Call, later: &Receiver<Call>) -> Result<(), Refusal> {
    let service = setting.service()?;
    let crash = crash_named(&service, &id_of(first.when().map_or("", |it| it.id))?)?;
    let target = service.target(&crash.crash.target)?;
    let repeat = service
        .repeat(&crash.crash)?
        .ok_or_else(|| no_crash(&crash.crash))?;
    check_target(&target).and_then(|()| check_plan(&setting.folders, &repeat.plan))?;
    let files = SourceFiles::new(&setting.folders, &target, &service.plan(&target)?);
    drop(service);

    let plan = repeat.plan.fitted_to(&repeat.input);
    // A fresh checkout is newer than a build that came with it.
    let registered = UNIX_EPOCH + Duration::from_secs(target.updated.min(crash.crash.received));
    let source = Source {
        crash: &crash,
        files: &files,
        program: &plan.launch.program,
        built: modified(&plan.launch.program)
            .unwrap_or(UNIX_EPOCH)
            .max(registered),
        read: Default::default(),
    };
    let job = plan.job(&repeat.input);
    let asked = Examiner::new().inquire(&job, &crash.finding, |mut inquiry| {
        secrets(&plan).for_each(|it| inquiry.withhold(it));
        let questions = Questions {
            inquiry: &inquiry,
            source: &source,
        };
        for call in [first].into_iter().chain(later) {
            let answer = || questions.answer(&call);
            let mut outcome = inquiry.ask(Instant::now() + QUESTION_TIME, answer);
            if let Err(refusal) = &mut outcome {
                refusal.crash = Some(crash.crash.id.to_string());
            }
            send(&Reply::Done(outcome));
        }
    });
    asked.map_err(|unopened| {
        let id = crash.crash.id;
        let error = format!("{id} cannot be replayed; get_bug has what triage saw");
        let reason = match unopened {
            Unopened::Unstarted(error) => error.to_string(),
            Unopened::Unreproduced(instead) => format!("it {instead}"),
            Unopened::Unrecorded(obstacle) => rootward_report::obstacle(&obstacle),
        };
        match setting.service() {
            Ok(service) => Refusal::quoting(error, service.without_secrets(&target.name, reason)),
            Err(_) => Refusal::new(error),
        }
    })
}

/// The values of `--env`, but for the loader's and the sanitizers' settings.
fn secrets(plan: &Plan) -> impl Iterator<Item = &[u8]> {
    let variables = launches(plan).flat_map(|it| &it.env);
    let secret = variables.filter(|(name, value)| {
        let name = name.to_string_lossy();
        let is_of_a_tool =
            name == "PATH" || name.starts_with("LD_") || name.ends_with("SAN_OPTIONS");
        !is_of_a_tool && value.len() >= SHORTEST_SECRET
    });
    secret.map(|it| it.1.as_encoded_bytes())
}
