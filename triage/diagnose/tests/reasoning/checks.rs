//! A failing line is left only for a reason, and only evidence makes a cause sure.

use crate::listing::{Assembled, Crash, Failure, GLOBALS, Listing};
use crate::{Clean, cause_line, explain, explain_after, input_bytes, other_lines, symptom};
use iced_x86::code_asm::*;
use rootward_diagnose::{Explanation, Trials};
use rootward_experiment::Change;
use rootward_finding::{Condition, Confidence, Fact, Kind, Runs, Support, Usual, Value};

const TAKEN_IN: u32 = 12;
const DIVIDES: u32 = 16;

/// `main` keeps a byte of the input in a global, and later divides by it.
fn division() -> Assembled<Crash> {
    let mut code = Listing::new()?;
    code.function("main", 10)?;
    code.line(TAKEN_IN).movzx(eax, byte_ptr(rdi + 1))?;
    code.line(TAKEN_IN).mov(dword_ptr(GLOBALS), eax)?;
    code.line(DIVIDES).mov(ecx, dword_ptr(GLOBALS))?;
    code.fails(DIVIDES, Failure::Division).div(ecx)?;
    code.crash_on(&[9, 0, 9])
}

fn explain_division(clean: Option<Clean>, trials: Trials) -> Assembled<Explanation> {
    let symptom = symptom(Kind::DivisionByZero, None);
    Ok(explain_after(&mut division()?, &symptom, clean, trials))
}

fn from(least: i64, runs: u32) -> Option<Clean> {
    Some(Clean {
        runs,
        line: TAKEN_IN,
        values: least..=4,
    })
}

#[test]
fn a_division_by_zero_stays_on_its_line_without_evidence() -> Assembled {
    let found = explain_division(None, Trials::default())?;
    assert_eq!(cause_line(&found), DIVIDES);
    assert_eq!(found.cause.fact, Fact::DividesByZero);
    assert_eq!(other_lines(&found), [TAKEN_IN]);
    assert_eq!(input_bytes(&found), [1]);
    assert_eq!(found.cause.confidence, Confidence::Medium);
    assert_eq!(found.guard, None);
    Ok(())
}

#[test]
fn it_moves_to_where_the_zero_was_taken_in_if_clean_runs_have_none_there() -> Assembled {
    let found = explain_division(from(1, 50), Trials::default())?;
    assert_eq!(cause_line(&found), TAKEN_IN);
    assert_eq!(found.cause.fact, Fact::ReadFromInput);
    assert_eq!(other_lines(&found), [DIVIDES]);
    let guard = found.guard.unwrap();
    assert_eq!(guard.place.line, Some(TAKEN_IN));
    assert_eq!(guard.condition, Condition::Equals(Value::Unsigned(0)));
    Ok(())
}

#[test]
fn it_stays_if_clean_runs_take_in_zeros_too() -> Assembled {
    let found = explain_division(from(0, 50), Trials::default())?;
    assert_eq!(cause_line(&found), DIVIDES);
    assert_eq!(found.cause.confidence, Confidence::Medium);
    assert_eq!(found.guard, None);
    Ok(())
}

#[test]
fn many_clean_runs_make_a_cause_sure_and_one_does_not() -> Assembled {
    let cause = explain_division(from(1, 50), Trials::default())?.cause;
    assert_eq!(cause.confidence, Confidence::High);
    let compared = Support::Contrast {
        here: Value::Unsigned(0),
        usual: Usual::Between(Value::Unsigned(1), Value::Unsigned(4)),
        runs: Runs {
            clean: 50,
            neighbours: 0,
        },
        exceptions: 0,
    };
    assert_eq!(cause.support, [compared]);

    let cause = explain_division(from(1, 1), Trials::default())?.cause;
    assert_eq!(cause.confidence, Confidence::Medium);
    Ok(())
}

#[test]
fn a_trial_makes_a_cause_sure_only_if_it_passed() -> Assembled {
    let failed = Trials {
        neighbours_tried: 8,
        ..Trials::default()
    };
    let cause = explain_division(from(1, 1), failed)?.cause;
    assert_eq!(cause.confidence, Confidence::Medium);

    let cured = Trials {
        cure: Some(Change::Value(0, 1)),
        ..failed
    };
    let cause = explain_division(from(1, 1), cured)?.cause;
    assert_eq!(cause.confidence, Confidence::High);
    let with = Value::Unsigned(1);
    assert!(cause.support.contains(&Support::Replaced { with }));
    Ok(())
}

#[test]
fn a_failed_check_shows_both_operands_and_its_guard_has_the_clean_limit() -> Assembled {
    let mut code = Listing::new()?;
    let mut passed = code.label();
    code.function("main", 10)?;
    code.line(12).movzx(eax, byte_ptr(rdi))?;
    code.line(16).cmp(eax, 8)?;
    code.line(16).jbe(passed)?;
    code.fails(16, Failure::Trap).ud2()?;
    code.line(17).set_label(&mut passed)?;
    code.line(17).ret()?;
    let (mut crash, symptom) = (code.crash_on(&[77])?, symptom(Kind::Abort, None));

    let found = explain(&mut crash, &symptom, None);
    assert_eq!(cause_line(&found), 16);
    let [left, right] = [77, 8].map(Value::Unsigned);
    let facts = Vec::from_iter(found.steps.into_iter().map(|it| it.fact));
    assert!(facts.contains(&Fact::Compared { left, right }), "{facts:?}");

    let guard = explain(&mut crash, &symptom, from(1, 50)).guard.unwrap();
    assert_eq!(guard.place.line, Some(12));
    assert_eq!(guard.condition, Condition::Above(Value::Unsigned(4)));
    Ok(())
}

#[test]
fn a_shared_check_tells_on_the_call_that_failed_it() -> Assembled {
    let mut code = Listing::new()?;
    let mut passed = code.label();
    let require = code.function("require", 1)?;
    code.line(2).test(esi, esi)?;
    code.line(2).jne(passed)?;
    code.fails(2, Failure::Trap).ud2()?;
    code.line(3).set_label(&mut passed)?;
    code.line(3).ret()?;

    code.function("main", 10)?;
    code.line(11).movzx(ebx, byte_ptr(rdi + 1))?;
    code.line(14).movzx(esi, byte_ptr(rdi))?;
    code.line(14).call(require)?;
    code.line(18).mov(esi, ebx)?;
    code.line(18).call(require)?;
    code.line(19).ret()?;

    let found = explain(
        &mut code.crash_on(&[1, 0])?,
        &symptom(Kind::Abort, None),
        None,
    );
    assert_eq!(cause_line(&found), 18);
    let function = "require".to_owned();
    assert_eq!(found.cause.fact, Fact::FailsIn { function });
    Ok(())
}
