//! Null pointers, blocks that are too small, and blocks that are gone.

use crate::listing::{Assembled, Failure, GLOBALS, HEAP, Listing};
use crate::{cause_line, explain, input_bytes, symptom};
use iced_x86::code_asm::*;
use rootward_diagnose::Explanation;
use rootward_finding::{Access, Arithmetic, Confidence, Fact, Kind, Support, Value};

/// Ends a program with a read of a field through the null in `rax`.
fn explain_null(mut code: Listing, line: u32) -> Assembled<Explanation> {
    (code.fails(line, Failure::Access(8))).mov(ecx, dword_ptr(rax + 8))?;
    code.line(line + 1).ret()?;
    let symptom = symptom(Kind::NullDereference, Some((Access::Read, 8)));
    Ok(explain(&mut code.crash_on(b"x")?, &symptom, None))
}

/// `main` uses the null that `find` returns, and may first look at it to no purpose.
fn failed_call(is_tested: bool) -> Assembled<Explanation> {
    let mut code = Listing::new()?;
    let mut joined = code.label();
    let find = code.function("find", 1)?;
    code.line(2).xor(eax, eax)?;
    code.line(2).ret()?;

    code.function("main", 10)?;
    code.line(12).call(find)?;
    code.line(12).mov(rbx, rax)?;
    if is_tested {
        code.line(14).test(rbx, rbx)?;
        code.line(14).jne(joined)?;
        code.line(15).inc(dword_ptr(GLOBALS))?;
    }
    code.line(18).set_label(&mut joined)?;
    code.line(18).mov(rax, rbx)?;
    explain_null(code, 18)
}

fn failure_of_find(tested: bool) -> Fact {
    let function = "find".to_owned();
    Fact::FailureReturned { function, tested }
}

#[test]
fn a_null_result_that_is_not_tested_is_blamed_on_the_call() -> Assembled {
    let found = failed_call(false)?;
    assert_eq!(cause_line(&found), 12);
    assert_eq!(found.cause.fact, failure_of_find(false));
    assert_eq!(found.kind, Kind::NullDereference);
    assert_eq!(found.cause.confidence, Confidence::Medium);
    Ok(())
}

#[test]
fn a_null_result_that_was_tested_is_not_said_to_be_untested() -> Assembled {
    assert_eq!(failed_call(true)?.cause.fact, failure_of_find(true));
    Ok(())
}

#[test]
fn clearing_a_live_pointer_is_the_cause_of_its_later_use() -> Assembled {
    let mut code = Listing::new()?;
    let malloc = code.malloc;
    code.function("main", 10)?;
    code.line(12).mov(edi, 16)?;
    code.line(12).call(malloc)?;
    code.line(12).mov(qword_ptr(GLOBALS), rax)?;
    code.line(15).mov(qword_ptr(GLOBALS), 0)?;
    code.line(18).mov(rax, qword_ptr(GLOBALS))?;

    let found = explain_null(code, 18)?;
    assert_eq!(cause_line(&found), 15);
    assert_eq!(found.cause.fact, Fact::SetToNull);
    Ok(())
}

#[test]
fn a_null_out_of_a_freed_block_is_a_use_after_free_that_needs_no_experiment() -> Assembled {
    let mut code = Listing::new()?;
    let (malloc, free) = (code.malloc, code.free);
    code.function("main", 10)?;
    code.line(12).mov(edi, 16)?;
    code.line(12).call(malloc)?;
    code.line(12).mov(rbx, rax)?;
    code.line(13).mov(qword_ptr(rbx), GLOBALS as i32)?;
    code.line(15).mov(rdi, rbx)?;
    code.line(15).call(free)?;
    code.line(18).mov(rax, qword_ptr(rbx))?;

    let found = explain_null(code, 20)?;
    assert_eq!(found.kind, Kind::UseAfterFree);
    assert_eq!(cause_line(&found), 15);
    assert_eq!(found.cause.fact, Fact::Released);
    assert_eq!(found.cause.support, [Support::Fault]);
    assert_eq!(found.cause.confidence, Confidence::High);
    Ok(())
}

/// `main` allocates `count * size` bytes, reckoned in 32 bits, and writes far into them.
fn table(count: u32, size: u32) -> Assembled<Explanation> {
    const INDEX: u32 = 0x2000;
    let stray = HEAP + u64::from(INDEX);
    let mut code = Listing::new()?;
    let malloc = code.malloc;
    code.function("main", 10)?;
    code.line(12).mov(eax, dword_ptr(rdi))?;
    code.line(14).mov(ecx, dword_ptr(rdi + 4))?;
    code.line(16).mov(ebx, dword_ptr(rdi + 8))?;
    code.line(20).imul_2(eax, ecx)?;
    code.line(24).mov(edi, eax)?;
    code.line(24).call(malloc)?;
    (code.fails(28, Failure::Access(stray))).mov(byte_ptr(rax + rbx), 1)?;

    let input = [count, size, INDEX].map(u32::to_le_bytes).concat();
    let symptom = symptom(Kind::WildPointer, Some((Access::Write, stray)));
    Ok(explain(&mut code.crash_on(&input)?, &symptom, None))
}

#[test]
fn a_size_that_wrapped_is_the_cause_and_not_the_index() -> Assembled {
    let found = table(0x1000_0001, 16)?;
    assert_eq!(cause_line(&found), 20);
    let wrapped = Fact::Wrapped {
        operation: Arithmetic::Multiply,
        left: Value::Unsigned(0x1000_0001),
        right: Value::Unsigned(16),
    };
    assert_eq!(found.cause.fact, wrapped);
    assert_eq!(input_bytes(&found), Vec::from_iter(0..8));
    Ok(())
}

#[test]
fn the_same_size_without_a_wrap_leaves_the_index_to_blame() -> Assembled {
    let found = table(1, 16)?;
    assert_eq!(cause_line(&found), 16);
    let others = found.other_causes.iter().map(|it| &it.fact);
    let mut facts = found.steps.iter().map(|it| &it.fact).chain(others);
    assert!(!facts.any(|it| matches!(it, Fact::Wrapped { .. })));
    Ok(())
}

/// 3 - 8 in 32 bits is used as an index of 64, with or without an instruction that widens it.
fn assert_subtraction_is_blamed(is_widened: bool) -> Assembled {
    let mut code = Listing::new()?;
    let malloc = code.malloc;
    let stray = HEAP + u64::from(3_u32.wrapping_sub(8));
    let terminate = code.function("terminate", 10)?;
    code.line(12).movzx(ecx, byte_ptr(rbx))?;
    code.line(16).sub(ecx, 8)?;
    if is_widened {
        code.line(20).mov(ecx, ecx)?;
    }
    (code.fails(20, Failure::Access(stray))).mov(byte_ptr(rdi + rcx), 0)?;

    code.function("main", 30)?;
    code.line(31).mov(rbx, rdi)?;
    code.line(32).mov(edi, 16)?;
    code.line(32).call(malloc)?;
    code.line(34).mov(rdi, rax)?;
    code.line(34).call(terminate)?;

    let symptom = symptom(Kind::WildPointer, Some((Access::Write, stray)));
    let found = explain(&mut code.crash_on(&[3])?, &symptom, None);
    assert_eq!(cause_line(&found), 16);
    let wrapped = Fact::Wrapped {
        operation: Arithmetic::Subtract,
        left: Value::Unsigned(3),
        right: Value::Unsigned(8),
    };
    assert_eq!(found.cause.fact, wrapped);
    Ok(())
}

#[test]
fn a_length_that_went_below_zero_is_blamed_on_the_subtraction() -> Assembled {
    assert_subtraction_is_blamed(true)
}

#[test]
fn so_is_one_that_the_subtraction_itself_widens() -> Assembled {
    assert_subtraction_is_blamed(false)
}
