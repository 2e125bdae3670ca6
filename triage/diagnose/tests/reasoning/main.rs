//! Which line is blamed, and how surely, in little programs on scripted timelines.

mod checks;
#[path = "../../../slice/tests/graph/listing.rs"]
mod listing;
mod memory;
mod readers;

use listing::Crash;
use rootward_diagnose::{Explanation, Observed, Symptom, Trials, diagnose};
use rootward_experiment::{Aspect, Reading};
use rootward_finding::{Access, Kind};
use std::ops::RangeInclusive;

/// Clean runs, in each of which the values on one line span a range.
struct Clean {
    runs: u32,
    line: u32,
    values: RangeInclusive<i64>,
}

impl Clean {
    fn observed(&self) -> Observed {
        let mut observed = Observed::default();
        let (least, most) = (*self.values.start(), *self.values.end());
        for _ in 0..self.runs {
            observed.spread.add_run(least, most, least == 0);
        }
        observed.runs.clean = self.runs;
        observed
    }
}

fn symptom(kind: Kind, access: Option<(Access, u64)>) -> Symptom {
    Symptom {
        kind,
        access,
        is_about_null: false,
        is_about_pool: false,
        length: None,
        region: None,
        location: None,
        check: None,
        is_overflow: false,
    }
}

fn explain(crash: &mut Crash, symptom: &Symptom, clean: Option<Clean>) -> Explanation {
    explain_after(crash, symptom, clean, Trials::default())
}

fn explain_after(
    crash: &mut Crash,
    symptom: &Symptom,
    clean: Option<Clean>,
    trials: Trials,
) -> Explanation {
    let slice = &crash.slice();
    let evidence = |reading: Reading| {
        // A call's result is read at the instruction after it.
        let is_after = reading.aspect == Aspect::Returned;
        let pc = reading.site.address(slice.mappings())? - u64::from(is_after);
        let is_there = |it: &&Clean| slice.place(pc).line == Some(it.line);
        clean.as_ref().filter(is_there).map(Clean::observed)
    };
    let diagnosis = diagnose(slice, symptom, &evidence);
    diagnosis
        .expect("there should be a suspect")
        .explain(trials)
}

fn cause_line(explanation: &Explanation) -> u32 {
    explanation.cause.place.line.unwrap()
}

fn other_lines(explanation: &Explanation) -> Vec<u32> {
    let others = explanation.other_causes.iter();
    others.filter_map(|it| it.place.line).collect()
}

/// The offset of each byte of the input that the bad value came from.
fn input_bytes(explanation: &Explanation) -> Vec<u64> {
    let ranges = explanation.input_offsets.iter();
    ranges.cloned().flatten().collect()
}
