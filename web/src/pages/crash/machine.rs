//! The stack, the instructions and the registers as a run ended.

use crate::pages::code::{self, Excerpts};
use crate::pages::text::{Text, count};
use maud::{Markup, html};
use rootward_finding::Ending;
use rootward_report::{self as report, Frames, clip, short_place};
use std::collections::HashSet;

const PIECES_SHOWN: usize = 14;
const LONGEST_FUNCTION: usize = 200;
const FAULT_REACH: usize = 6;
const REGISTERS: [&str; 18] = [
    "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15", "rip", "rflags",
];

pub fn stack(ending: &Ending) -> Markup {
    let pieces = report::frames(ending);
    let (shown, rest) = pieces.split_at(pieces.len().min(PIECES_SHOWN));
    let list =
        |pieces: &[Frames<'_>]| html! { ol.frames { @for it in pieces { (piece(it, ending)) } } };
    let depth_of = |piece: &Frames<'_>| match piece {
        Frames::One(depth, _) => *depth,
        Frames::Folded(depths, _) => depths.start,
    };
    html! {
        @if ending.stack.is_empty() { p.padded.faint { "The stack could not be read." } }
        (list(shown))
        @if let Some(next) = rest.first() {
            details {
                summary.faint { (count((ending.stack.len() - depth_of(next)) as u64, "more frame")) }
                (list(rest))
            }
        }
    }
}

fn piece(piece: &Frames<'_>, ending: &Ending) -> Markup {
    match piece {
        Frames::One(depth, _) => frame(*depth, ending),
        Frames::Folded(depths, words) => html! {
            li.folded { details {
                summary.faint { (words) }
                ol { @for depth in depths.clone() { (frame(depth, ending)) } }
            } }
        },
    }
}

fn frame(depth: usize, ending: &Ending) -> Markup {
    let place = &ending.stack[depth];
    let site = ending.stack.iter().position(|frame| *frame == ending.site);
    let function = place.function.as_deref().unwrap_or("?");
    html! {
        li.site[site == Some(depth)].faint[ending.runtime_frames.contains(&depth)] {
            span.label { "#" (depth) }
            span.function title=(Text(function)) { (Text(&clip(&report::short_name(function), LONGEST_FUNCTION))) }
            span.file.faint title=(Text(&place.to_string())) { (Text(&short_place(place))) }
        }
    }
}

pub fn fault(excerpts: &Excerpts<'_>) -> Markup {
    let ending = &excerpts.crash.finding.ending;
    let innermost = ending.stack.first().unwrap_or(&ending.site);
    let mut instructions = excerpts.instructions(innermost, FAULT_REACH);
    let is_at_fault = !instructions.is_empty();
    if !is_at_fault {
        instructions = excerpts.instructions(&ending.site, FAULT_REACH);
    }
    let faulting = instructions.iter().find(|it| it.is_at_place && is_at_fault);
    let words = faulting
        .iter()
        .flat_map(|it| it.text.split(|c: char| !c.is_alphanumeric()));
    let used: HashSet<_> = words.collect();
    let registers = REGISTERS
        .iter()
        .filter_map(|name| ending.registers.get_key_value(*name));
    html! {
        section #fault .card {
            header { h2 { "At the fault" } span.file.faint { (Text(&innermost.module)) } }
            @if !is_at_fault {
                p.aside {
                    "The run ended in code that the store does not keep."
                    @if !instructions.is_empty() { " This is the program's call that led there." }
                }
            }
            .machine {
                @if !instructions.is_empty() { (code::listing(&instructions, &code::Notes::default())) }
                @if ending.registers.is_empty() {
                    p.padded.faint { "No registers were kept. " code { "rootward debug" } " shows them." }
                } @else {
                    dl.registers aria-label="Registers" {
                        @for (name, value) in registers {
                            div.used[used.contains(name.as_str())] { dt { (name) } dd { (format!("{value:#x}")) } }
                        }
                    }
                }
            }
        }
    }
}
