//! Records a known crash again, and keeps it open for questions.

use super::reopen::native;
use super::{Examination, LONGEST_BUDGET, Unopened};
use crate::analysis::{reporting_role, symptom};
use crate::build::Build;
use crate::observation::Purpose;
use crate::{Examiner, Job, fault, stack};
use rootward_finding::{Finding, Kind};
use rootward_inquiry::{Inquiry, Run, Shared};
use rootward_slice::{Slice, Source};
use rootward_timeline::Timeline;
use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

impl Examiner {
    /// Repeats the crash of a finding under the native engine, and lends it to `ask`. No
    /// experiment is run again.
    pub fn inquire<T>(
        &self,
        job: &Job<'_>,
        finding: &Finding,
        ask: impl FnOnce(Inquiry<'_>) -> T,
    ) -> Result<T, Unopened> {
        let examination = Examination::new(self, job, Purpose::Triage);
        // Triage traces the ASan build wherever that has caught a bad access.
        let is_asans = finding.needs_asan || finding.sanitizer_report.is_some();
        let launch = job.asan.filter(|_| is_asans).unwrap_or(job.launch);
        let crash = examination.crash_again(launch)?;
        let (symptom, report) = (symptom(&crash), reporting_role(&crash));
        let is_cut_off = crash.observation.hit_limit();
        let mut recording = native(crash.observation)
            .or_else(|| examination.record_hang(launch, finding))
            .ok_or(Unopened::Unrecorded(crash.unrecorded))?;
        let deadline = Instant::now() + job.budget.min(LONGEST_BUDGET);
        recording.set_deadline(deadline);
        let has_values =
            !is_cut_off && symptom.kind != Kind::Timeout && !fault::exhausted_stack(&recording);
        let build = Build {
            space: &stack::address_space(&self.symbols, &recording),
            user_code: &crash.user_code,
        };
        let (mappings, recording) = (recording.mappings().to_vec(), RefCell::new(recording));
        let timeline = Shared::new(&recording, &mappings);
        let source = Source {
            timeline: &mut { timeline },
            program: &build,
            launch: crash.plainer.as_ref().unwrap_or(launch),
            input: job.input,
            report,
            translations: &Arc::default(),
            deadline,
        };
        let slice = has_values.then(|| Slice::of(source).ok()).flatten();
        Ok(ask(Inquiry::new(Run {
            timeline,
            slice: slice.as_ref(),
            program: &build,
            space: build.space,
            symptom: &symptom,
            finding,
            input: job.input,
        })))
    }
}
