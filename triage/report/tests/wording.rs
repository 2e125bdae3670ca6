//! What is said, and what must not be.

use rootward_finding::Value::{Pointer, Signed, Unsigned};
use rootward_finding::{
    Access, Cause, Confidence, Ending, Evidence, Fact, Kind, Manner, Method, Object, Obstacle,
    Place, Runs, Setback, Step, Storage, Support, Usual,
};
use rootward_report::{self as report, Frames};

fn cause(fact: Fact, confidence: Confidence) -> Cause {
    Cause {
        variables: vec!["rows[3]".into()],
        confidence,
        ..Cause::new(Place::default(), Method::ReverseExecution, fact)
    }
}

#[test]
fn only_high_confidence_is_called_the_cause() {
    let said = [Confidence::High, Confidence::Medium, Confidence::Low]
        .map(|it| report::standing(Kind::Panic, &cause(Fact::Loaded, it)));
    assert_eq!(
        said.each_ref().map(|it| it.split(',').next().unwrap()),
        ["the cause", "the likely cause", "a guess"]
    );
}

#[test]
fn a_step_has_this_runs_numbers_and_a_summary_has_none() {
    let access = Fact::BadAccess {
        access: Access::Write,
        address: 0xffe,
        length: Some(4),
        object: Some(Object {
            storage: Storage::Heap,
            start: 0x1000,
            size: 32,
            is_gone: false,
        }),
        function: Some("memcpy".into()),
    };
    for (fact, note, summary) in [
        (
            access,
            "`memcpy` writes 4 bytes at offset -2 of a 32-byte block",
            "`memcpy` writes outside a block",
        ),
        (
            Fact::Compared {
                left: Signed(-1),
                right: Unsigned(8),
            },
            "a check compares -1 with 8, and goes the way of the crash",
            "a check of `rows[…]` goes the way of the crash",
        ),
        (
            Fact::Allocated { size: 1 },
            "a block of 1 byte is allocated",
            "a block is allocated",
        ),
    ] {
        let step = Step {
            place: Place::default(),
            variable: None,
            value: None,
            fact: fact.clone(),
            evidence: Evidence::Replay,
        };
        assert_eq!(report::note(Kind::OutOfBounds, &step), note);
        assert_eq!(
            report::summary(Kind::OutOfBounds, &cause(fact, Confidence::High)),
            summary
        );
    }
}

#[test]
fn variants_of_the_crash_are_never_called_clean_runs() {
    let contrast = |here, usual, (clean, neighbours), exceptions| {
        report::support(&Support::Contrast {
            here,
            usual,
            runs: Runs { clean, neighbours },
            exceptions,
        })
    };
    let few = Usual::Between(Unsigned(1), Unsigned(4));
    assert_eq!(
        contrast(Unsigned(77), few, (212, 0), 0),
        "77 here; 1 to 4 in 212 clean runs"
    );
    assert_eq!(
        contrast(Pointer(0), Usual::NotZero, (0, 3), 0),
        "null here; not null in 3 passing variants of this input"
    );
    assert_eq!(
        contrast(Unsigned(77), few, (9, 1), 2),
        "77 here; 1 to 4 in all but 2 of 9 clean runs and 1 passing variant of this input"
    );
}

#[test]
fn each_setback_says_which_build_and_engine_had_it() {
    let setbacks = [
        Setback {
            on_asan_build: true,
            ..Obstacle::TooLong.into()
        },
        Setback {
            engine: Some("rr".into()),
            ..Obstacle::OutOfTime.into()
        },
    ];
    assert_eq!(
        report::fallback_reason(&setbacks).unwrap(),
        "in the ASan build, the run is too long to follow; with the rr engine, the time for analysis ran out"
    );
    assert_eq!(report::fallback_reason(&[]), None);
}

fn ending(message: &str, runtime_frames: &[usize]) -> Ending {
    Ending {
        manner: Manner::Panic(message.into()),
        site: Place::default(),
        signature: String::new(),
        stack: vec![Place::default(); 8],
        runtime_frames: runtime_frames.into(),
        registers: Default::default(),
        output: String::new(),
        last_words: None,
    }
}

#[test]
fn a_message_is_quoted_if_one_line_cannot_hold_it() {
    let quoted = |message: &str| report::quotes(&ending(message, &[])).count();
    assert_eq!(
        ["short", "two\nlines", &"é".repeat(201)].map(quoted),
        [0, 1, 1]
    );
}

#[test]
fn runtime_frames_are_folded_but_for_the_one_that_the_site_called() {
    let shown = |runtime_frames: &[usize]| {
        let ending = ending("", runtime_frames);
        let spell = |piece| match piece {
            Frames::One(depth, _) => depth.to_string(),
            Frames::Folded(depths, _) => format!("{depths:?}"),
        };
        Vec::from_iter(report::frames(&ending).into_iter().map(spell)).join(" ")
    };
    assert_eq!(shown(&[0, 1, 2, 3, 6, 7, 99]), "0..3 3 4 5 6..8");
    assert_eq!(shown(&[0, 1, 2, 3, 4, 5, 6, 7]), "0 1 2 3 4 5 6 7");
}
