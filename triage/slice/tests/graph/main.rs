//! The graph's edges, in little programs on scripted timelines.

mod listing;

use iced_x86::code_asm::*;
use listing::{Assembled, Failure, GLOBALS, HEAP, Listing};
use rootward_slice::{Ending, Node, Origin, Slice, Time, Use};

fn line(slice: &Slice<'_>, at: Time) -> Option<u32> {
    slice.place(slice.pc(at)).line
}

/// A use's node, and then that of each value which it is a copy of.
fn copies(slice: &Slice<'_>, used: Use) -> Vec<Node> {
    let source = |node: &Node| match node.origin {
        Origin::Copy(source) => Some(slice.node(source)),
        _ => None,
    };
    std::iter::successors(Some(slice.node(used)), source).collect()
}

fn birth(slice: &Slice<'_>, used: Use) -> Node {
    copies(slice, used).pop().unwrap()
}

fn divisor(slice: &Slice<'_>) -> Use {
    slice.divisor(slice.end().0).unwrap()
}

#[test]
fn a_value_is_followed_through_registers_the_stack_and_its_last_store() -> Assembled {
    let mut code = Listing::new()?;
    code.function("main", 1)?;
    code.line(2).mov(qword_ptr(GLOBALS), 0)?;
    code.line(3).mov(rax, qword_ptr(rdi + 2))?;
    code.line(4).push(rax)?;
    code.line(5).mov(eax, 7)?;
    code.line(6).pop(rbx)?;
    code.line(7).mov(qword_ptr(GLOBALS), rbx)?;
    code.line(8).mov(qword_ptr(GLOBALS + 8), rax)?;
    code.line(9).mov(rcx, qword_ptr(GLOBALS))?;
    code.fails(10, Failure::Division).div(rcx)?;

    let mut crash = code.crash_on(&[0; 10])?;
    let slice = &crash.slice();
    let (last, ending) = slice.end();
    assert_eq!((line(slice, last), ending), (Some(10), Ending::Fault));
    let nodes = copies(slice, divisor(slice));
    let lines = Vec::from_iter(nodes.iter().filter_map(|it| line(slice, it.at)));
    assert_eq!(lines, [9, 7, 6, 4, 3]);
    assert_eq!(nodes.last().unwrap().origin, Origin::Input(2));
    Ok(())
}

#[test]
fn memcpy_is_one_step_that_keeps_each_byte_apart() -> Assembled {
    let mut code = Listing::new()?;
    let memcpy = code.memcpy;
    code.function("main", 1)?;
    code.line(2).lea(rsi, qword_ptr(rdi + 1))?;
    code.line(2).mov(edi, GLOBALS as u32)?;
    code.line(2).mov(edx, 4)?;
    code.line(2).call(memcpy)?;
    code.line(3).movzx(ecx, byte_ptr(GLOBALS + 2))?;
    code.fails(4, Failure::Division).div(ecx)?;

    let mut crash = code.crash_on(&[9, 9, 9, 0, 9])?;
    let slice = &crash.slice();
    let nodes = copies(slice, divisor(slice));
    let call = slice.library_call(nodes[1].at).unwrap();
    assert_eq!((call.routine.name, call.length), ("memcpy", 4));
    assert_eq!(nodes.last().unwrap().origin, Origin::Input(3));
    Ok(())
}

#[test]
fn a_load_of_two_stores_has_both_as_its_parts() -> Assembled {
    let mut code = Listing::new()?;
    code.function("main", 1)?;
    code.line(2).movzx(eax, word_ptr(rdi + 1))?;
    code.line(2).mov(word_ptr(GLOBALS + 2), ax)?;
    code.line(3).mov(word_ptr(GLOBALS), 0)?;
    code.fails(4, Failure::Division).div(dword_ptr(GLOBALS))?;

    let mut crash = code.crash_on(&[9, 0, 0])?;
    let slice = &crash.slice();
    let Origin::Parts(parts) = slice.node(divisor(slice)).origin else {
        panic!("the divisor should have parts");
    };
    let origins = Vec::from_iter(parts.iter().map(|it| (it.size, birth(slice, *it).origin)));
    assert_eq!(origins, [(2, Origin::Constant), (2, Origin::Input(1))]);
    Ok(())
}

#[test]
fn an_address_leads_to_its_block_and_to_its_index() -> Assembled {
    let address = HEAP + 4 * 0x1000 + 8;
    let mut code = Listing::new()?;
    let malloc = code.malloc;
    code.function("main", 1)?;
    code.line(2).movzx(ebx, word_ptr(rdi))?;
    code.line(3).mov(edi, 24)?;
    code.line(3).call(malloc)?;
    (code.fails(4, Failure::Access(address))).mov(dword_ptr(rax + rbx * 4 + 8), 1)?;

    let mut crash = code.crash_on(&[0, 0x10])?;
    let slice = &crash.slice();
    let (memory, size) = slice.accessed(slice.end().0, true).unwrap();
    assert_eq!((memory.address(), size), (Some(address), 4));
    let terms = slice.address_terms(&memory);
    let told = |&(used, factor): &(Use, i64)| (used.value, factor, birth(slice, used).origin);
    let expected = [
        (Some(HEAP), 1, Origin::Returned),
        (Some(0x1000), 4, Origin::Input(0)),
        (Some(8), 1, Origin::Constant),
    ];
    assert_eq!(Vec::from_iter(terms.iter().map(told)), expected);
    let block = slice.block_made_at(birth(slice, terms[0].0).at).unwrap();
    assert_eq!(block.range, HEAP..HEAP + 24);
    Ok(())
}

#[test]
fn a_block_is_fresh_until_it_is_written_and_knows_its_release() -> Assembled {
    let mut code = Listing::new()?;
    let (malloc, free) = (code.malloc, code.free);
    code.function("main", 1)?;
    code.line(2).mov(edi, 16)?;
    code.line(2).call(malloc)?;
    code.line(3).mov(dword_ptr(rax + 8), 5)?;
    code.line(4).mov(ebx, dword_ptr(rax + 12))?;
    code.line(5).mov(rdi, rax)?;
    code.line(5).call(free)?;
    code.fails(6, Failure::Division).div(ebx)?;

    let mut crash = code.crash_on(b"x")?;
    let slice = &crash.slice();
    let origin = birth(slice, divisor(slice)).origin;
    assert_eq!(origin, Origin::Fresh { is_zeroed: false });
    let block = slice.block_at(slice.end().0, HEAP + 12).unwrap();
    let life = [slice.allocation(&block), slice.release(&block)];
    assert_eq!(life.map(|it| line(slice, it?)), [Some(2), Some(5)]);
    Ok(())
}

#[test]
fn a_step_is_controlled_by_the_branches_that_could_have_avoided_it() -> Assembled {
    let mut code = Listing::new()?;
    let (mut joined, mut skipped) = (code.label(), code.label());
    let die = code.function("die", 1)?;
    code.fails(2, Failure::Trap).ud2()?;

    code.function("main", 10)?;
    code.line(11).movzx(eax, byte_ptr(rdi))?;
    code.line(11).cmp(eax, 4)?;
    code.line(11).jbe(skipped)?;
    // Both ways of this one come to the call.
    code.line(12).cmp(byte_ptr(rdi + 1), 0)?;
    code.line(12).je(joined)?;
    code.line(13).inc(ebx)?;
    code.line(14).set_label(&mut joined)?;
    code.line(14).call(die)?;
    code.line(15).set_label(&mut skipped)?;
    code.line(15).ret()?;

    let mut crash = code.crash_on(&[77, 1])?;
    let slice = &crash.slice();
    let branches = Vec::from_iter(slice.controls(slice.end().0));
    let lines = Vec::from_iter(branches.iter().map(|it| line(slice, *it)));
    assert_eq!(lines, [Some(11)]);
    assert_eq!(slice.was_taken(branches[0]), Some(false));
    let operands = slice.decision(branches[0]).unwrap().operands;
    let values = Vec::from_iter(operands.iter().map(|it| it.value));
    assert_eq!(values, [Some(77), Some(4)]);
    Ok(())
}
