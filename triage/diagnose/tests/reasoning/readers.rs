//! A bad index is blamed where it was taken in, however it travelled and whoever read it.

use crate::listing::{Assembled, Failure, GLOBALS, HEAP, Listing};
use crate::{cause_line, explain, input_bytes, other_lines, symptom};
use iced_x86::code_asm::*;
use rootward_diagnose::Explanation;
use rootward_finding::{Access, Fact, Kind};

/// The input's bytes for an index that is far too large, and for one that fits.
const HUGE: [u8; 2] = [0, 0x20];
const SMALL: [u8; 2] = [3, 0];
const STRAY: u64 = HEAP + 0x2000;

/// Starts a function that has the input in `rbx`, and its caller's block in `rbp`.
fn begin_decode(code: &mut Listing) -> Assembled<CodeLabel> {
    let decode = code.function("decode", 100)?;
    code.line(101).mov(rbx, rdi)?;
    code.line(101).mov(rbp, rsi)?;
    Ok(decode)
}

/// Adds a `main` that calls it with a block of 16 bytes.
fn explain_write(mut code: Listing, decode: CodeLabel, input: &[u8]) -> Assembled<Explanation> {
    let malloc = code.malloc;
    code.function("main", 200)?;
    code.line(201).mov(rbx, rdi)?;
    code.line(202).mov(edi, 16)?;
    code.line(202).call(malloc)?;
    code.line(204).mov(rdi, rbx)?;
    code.line(204).mov(rsi, rax)?;
    code.line(204).call(decode)?;
    let symptom = symptom(Kind::WildPointer, Some((Access::Write, STRAY)));
    Ok(explain(&mut code.crash_on(input)?, &symptom, None))
}

#[test]
fn an_index_is_traced_across_registers_memory_and_memcpy() -> Assembled {
    let mut code = Listing::new()?;
    let memcpy = code.memcpy;
    let decode = begin_decode(&mut code)?;
    code.line(110).movzx(eax, word_ptr(rbx + 2))?;
    code.line(110).mov(dword_ptr(GLOBALS + 4), eax)?;
    code.line(120).mov(edi, GLOBALS as u32 + 64)?;
    code.line(120).mov(esi, GLOBALS as u32)?;
    code.line(120).mov(edx, 16)?;
    code.line(120).call(memcpy)?;
    code.line(130).mov(ecx, dword_ptr(GLOBALS + 68))?;
    code.line(130).mov(edx, ecx)?;
    (code.fails(140, Failure::Access(STRAY))).mov(byte_ptr(rbp + rdx), 1)?;

    let found = explain_write(code, decode, &[SMALL, HUGE].concat())?;
    assert_eq!(cause_line(&found), 110);
    assert_eq!(found.cause.fact, Fact::ReadFromInput);
    assert_eq!(found.kind, Kind::OutOfBounds);
    assert_eq!(input_bytes(&found), [2, 3]);
    assert!(other_lines(&found).contains(&140));

    let lines = Vec::from_iter(found.steps.iter().filter_map(|it| it.place.line));
    assert_eq!(lines[found.cause.step.unwrap()], 110);
    assert!(lines.contains(&120), "the copy is told: {lines:?}");
    assert_eq!(lines.last(), Some(&140));
    Ok(())
}

/// Two fields come through one reader, and the larger is used as an index at one place.
fn two_fields(input: [[u8; 2]; 2], has_out_parameter: bool) -> Assembled<Explanation> {
    let mut code = Listing::new()?;
    let reader = code.function("next_field", 1)?;
    code.line(2).movzx(eax, word_ptr(rdi))?;
    if has_out_parameter {
        code.line(2).mov(dword_ptr(rsi), eax)?;
        code.line(3).xor(eax, eax)?;
    }
    code.line(3).ret()?;

    let decode = begin_decode(&mut code)?;
    for (line, field) in [(110, 0), (120, 1)] {
        code.line(line).lea(rdi, qword_ptr(rbx + 2 * field))?;
        code.line(line)
            .mov(esi, GLOBALS as u32 + 4 * field as u32)?;
        code.line(line).call(reader)?;
        if !has_out_parameter {
            code.line(line).mov(dword_ptr(rsi), eax)?;
        }
    }
    code.line(130).mov(ecx, dword_ptr(GLOBALS))?;
    code.line(130).mov(edx, dword_ptr(GLOBALS + 4))?;
    code.line(130).cmp(ecx, edx)?;
    code.line(130).cmovb(ecx, edx)?;
    (code.fails(140, Failure::Access(STRAY))).mov(byte_ptr(rbp + rcx), 1)?;
    explain_write(code, decode, &input.concat())
}

fn assert_two_causes(has_out_parameter: bool) -> Assembled {
    for (input, line, bytes) in [([HUGE, SMALL], 110, [0, 1]), ([SMALL, HUGE], 120, [2, 3])] {
        let found = two_fields(input, has_out_parameter)?;
        assert_eq!(cause_line(&found), line);
        let function = "next_field".to_owned();
        assert_eq!(found.cause.fact, Fact::TakenFrom { function });
        assert_eq!(input_bytes(&found), bytes);
        assert!(!other_lines(&found).contains(&2), "the reader is no cause");
    }
    Ok(())
}

#[test]
fn two_fields_that_one_reader_returns_are_two_causes_at_its_calls() -> Assembled {
    assert_two_causes(false)
}

#[test]
fn so_are_two_that_it_stores_through_a_parameter() -> Assembled {
    assert_two_causes(true)
}

#[test]
fn a_function_that_reads_into_a_field_of_its_own_choice_keeps_the_blame() -> Assembled {
    let mut code = Listing::new()?;
    let header = code.function("read_header", 1)?;
    code.line(2).movzx(eax, word_ptr(rdi))?;
    code.line(2).mov(dword_ptr(GLOBALS), eax)?;
    code.line(3).ret()?;

    let decode = begin_decode(&mut code)?;
    code.line(110).mov(rdi, rbx)?;
    code.line(110).call(header)?;
    code.line(140).mov(ecx, dword_ptr(GLOBALS))?;
    (code.fails(140, Failure::Access(STRAY))).mov(byte_ptr(rbp + rcx), 1)?;

    assert_eq!(cause_line(&explain_write(code, decode, &HUGE)?), 2);
    Ok(())
}

#[test]
fn only_the_function_that_made_a_block_of_a_fixed_size_can_check_against_it() -> Assembled {
    let mut code = Listing::new()?;
    let malloc = code.malloc;
    let decode = begin_decode(&mut code)?;
    code.line(110).movzx(ebx, word_ptr(rbx))?;
    code.line(120).mov(edi, 16)?;
    code.line(120).call(malloc)?;
    // Its block comes after that of `main`.
    (code.fails(140, Failure::Access(STRAY))).mov(byte_ptr(rax + rbx - 16), 1)?;

    let found = explain_write(code, decode, &HUGE)?;
    assert_eq!(cause_line(&found), 140);
    assert!(other_lines(&found).contains(&110));
    Ok(())
}
