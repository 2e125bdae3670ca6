//! The instructions around a place, from the store's copy of the build that a crash ran on.

use crate::setup::module_names;
use crate::{Error, Explanation, Service};
use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};
use rootward_finding::Place;
use rootward_store::Build;
use rootward_symbols::{AddressSpace, Symbols};
use std::collections::VecDeque;

/// Only from a function's start is it certain where instructions begin. Beyond this, that is too far.
const LONGEST_WALK: u64 = 1 << 20;

/// One instruction of a build.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Instruction {
    /// Its address in its file.
    pub address: u64,
    /// In Intel's syntax.
    pub text: String,
    /// The function that it calls, if that has a name.
    pub callee: Option<String>,
    /// Whether it is the one that was asked about.
    pub is_at_place: bool,
}

/// Keeps the symbols of the builds that it has read.
#[derive(Default)]
pub struct Disassembler(Symbols);

impl Disassembler {
    /// The instruction at `place`, with up to `reach` of its function's on either side. There are
    /// none for code that the store does not keep, such as the system's libraries.
    pub fn around(
        &self,
        service: &Service,
        crash: &Explanation,
        place: &Place,
        reach: usize,
    ) -> Result<Vec<Instruction>, Error> {
        let store = &service.store;
        let Some(setup) = store.setup_of(&crash.crash)? else {
            return Ok(Vec::new());
        };
        let mut builds: Vec<&Build> = setup.builds().collect();
        if crash.finding.needs_asan {
            builds.reverse();
        }
        let mut spaces = Vec::new();
        for build in builds {
            for file in std::iter::once(&build.program).chain(&build.libraries) {
                if module_names([&file.path, &file.name].into_iter()).contains(&place.module) {
                    let name = file.name.path().file_name().unwrap_or_default();
                    spaces.push(self.0.file_space(&store.build_folder(build)?.join(name)));
                }
            }
        }
        // A build and its ASan build often have one name.
        if spaces.len() > 1 {
            spaces.retain(|space| space.places(place.offset).iter().any(|it| agree(it, place)));
        }
        let listing = spaces.first().and_then(|it| list(it, place.offset, reach));
        Ok(listing.unwrap_or_default())
    }
}

fn agree(a: &Place, b: &Place) -> bool {
    (&a.function, a.line, a.column) == (&b.function, b.line, b.column)
}

/// `address` may be within an instruction, as it is for a frame that made a call.
fn list(space: &AddressSpace, address: u64, reach: usize) -> Option<Vec<Instruction>> {
    let ranges = space.function(address)?.ranges;
    let range = ranges.iter().find(|range| range.contains(&address))?;
    if address - range.start > LONGEST_WALK {
        return None;
    }
    let code = space.bytes(range.start);
    let code = code.get(..(range.end - range.start) as usize)?;
    let (mut window, mut after) = (VecDeque::new(), 0);
    for instruction in Decoder::with_ip(64, code, range.start, DecoderOptions::NONE) {
        after += usize::from(instruction.ip() > address);
        if after > reach {
            break;
        } else if after == 0 && window.len() > reach {
            window.pop_front();
        }
        window.push_back(instruction);
    }

    let mut formatter = formatter();
    let describe = |instruction: iced_x86::Instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        let target = Some(instruction.near_branch_target()).filter(|_| instruction.is_call_near());
        Instruction {
            address: instruction.ip(),
            text,
            callee: target.and_then(|target| space.places(target).pop()?.function),
            is_at_place: (instruction.ip()..instruction.next_ip()).contains(&address),
        }
    };
    Some(window.into_iter().map(describe).collect())
}

fn formatter() -> IntelFormatter {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_space_after_operand_separator(true);
    options.set_first_operand_char_index(7);
    formatter
}
