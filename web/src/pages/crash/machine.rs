//! The stack, the instructions and the registers as a run ended.

use crate::pages::code::{self, Excerpts};
use crate::pages::text::{Text, clip, count, short_place};
use maud::{Markup, html};
use rootward_finding::{Ending, Place};
use std::collections::HashSet;

const FRAMES_SHOWN: usize = 12;
const LONGEST_FUNCTION: usize = 200;
const FAULT_REACH: usize = 6;
const REGISTERS: [&str; 18] = [
    "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15", "rip", "rflags",
];

pub fn stack(ending: &Ending) -> Markup {
    let site = ending.stack.iter().position(|frame| *frame == ending.site);
    let shown = ending.stack.len().min(site.unwrap_or(0) + FRAMES_SHOWN);
    let frames = |depths: std::ops::Range<usize>| {
        html! { ol.frames { @for depth in depths { (frame(depth, &ending.stack[depth], site)) } } }
    };
    html! {
        @if ending.stack.is_empty() { p.padded.faint { "The stack could not be read." } }
        (frames(0..shown))
        @if shown < ending.stack.len() {
            details {
                summary.faint { (count((ending.stack.len() - shown) as u64, "more frame")) }
                (frames(shown..ending.stack.len()))
            }
        }
    }
}

/// Frames within the crash site's are a library's or a runtime's.
fn frame(depth: usize, place: &Place, site: Option<usize>) -> Markup {
    html! {
        li.site[site == Some(depth)].faint[site.is_some_and(|site| depth < site)] {
            span.label { "#" (depth) }
            span.function { (Text(&clip(place.function.as_deref().unwrap_or("?"), LONGEST_FUNCTION))) }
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
                @if !instructions.is_empty() { (code::listing(&instructions, None)) }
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
