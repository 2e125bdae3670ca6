//! Damaged files narrow the answers, and never panic, hang or overflow the stack.

use crate::harness::{Build, Crash};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rootward_symbols::{AddressSpace, FileAddress, MappedFile, Storage, Symbols, Type, inspect};
use std::fs;
use std::ops::Range;

/// The file's sections by name, and the headers around them.
fn regions(file: &[u8]) -> Vec<(String, Range<usize>)> {
    let elf = ElfFile64::<LittleEndian>::parse(file).unwrap();
    let section_headers = elf.elf_header().e_shoff.get(LittleEndian) as usize;
    let sections = elf.sections().filter_map(|section| {
        let (start, size) = section.file_range().filter(|(_, size)| *size > 0)?;
        Some((
            section.name().unwrap().into(),
            start as usize..(start + size) as usize,
        ))
    });
    let headers = [
        0..64,
        64..64 + 56 * elf.elf_program_headers().len(),
        section_headers..file.len(),
    ];
    sections
        .chain(headers.map(|range| ("headers".into(), range)))
        .collect()
}

/// The crashed process, seen with `contents` in place of its program.
fn space_with(build: &Build, crash: &Crash, contents: &[u8]) -> AddressSpace {
    fs::write(build.path("damaged"), contents).unwrap();
    let own = crash
        .files
        .iter()
        .filter(|file| file.path == build.path("program"));
    Symbols::new().address_space(own.map(|file| MappedFile {
        path: build.path("damaged"),
        ..file.clone()
    }))
}

fn explore(ty: &Type, depth: usize) {
    let _ = (ty.name(), ty.size(), ty.shape());
    let parts = [0, 8, 26, 32, 42, 56, u64::MAX]
        .into_iter()
        .filter_map(|offset| ty.path_to(offset, 4).pop());
    for inner in parts
        .map(|part| part.ty)
        .chain(ty.pointee())
        .filter(|_| depth > 0)
    {
        explore(&inner, depth - 1);
    }
}

fn ask_everything(space: &AddressSpace, crash: &Crash) {
    let mut memory = |address, buffer: &mut [u8]| crash.read(address, buffer);
    let mut frames = space.unwind(&crash.at_fault, &mut memory, 16);
    assert_eq!(frames[0].pc, crash.pc());
    frames.extend(crash.frames().into_iter().take(3));
    frames.dedup();
    for frame in frames {
        let pc = frame.instruction();
        let places = space.places(pc);
        assert!(!places.is_empty());
        let _ = (
            space.function(pc),
            space.bytes(pc),
            space.landing_pads(pc),
            space.return_type(pc, 0),
        );
        for variable in space.variables(&frame, &mut memory) {
            assert!(variable.inline_depth < places.len() || places[0].line.is_none());
            variable.ty.inspect(|ty| explore(ty, 2));
            if let Some(Storage::Memory(address)) =
                variable.pieces.first().map(|piece| piece.storage)
            {
                space.data_object(address);
            }
        }
    }
    for file in crash
        .files
        .iter()
        .filter(|file| file.path.ends_with("program"))
    {
        for address in file.range.clone().take(128).step_by(16) {
            let _ = (
                space.places(address),
                space.import_at(address),
                space.data_object(address),
            );
        }
    }
    space.lookup("main");
}

fn survives_damage(build: Build) {
    let crash = build.crash();
    let original = fs::read(build.path("program")).unwrap();
    let offset = crash.space.places(crash.pc())[0].offset;
    let mut regions = regions(&original);
    // The entries have the most ways to go wrong, so they are hit most.
    let entries = regions
        .iter()
        .find(|(name, _)| name == ".debug_info")
        .unwrap()
        .clone();
    regions.extend(vec![entries; 10]);

    let bytes = prop_oneof![
        prop::collection::vec(any::<u8>(), 1..3),
        (prop::sample::select(vec![0, 0x7f, 0x80, 0xff]), 1..10_usize)
            .prop_map(|(byte, count)| vec![byte; count]),
    ];
    let edits = prop::collection::vec((any::<Index>(), any::<Index>(), bytes), 1..12);
    let cut = prop::option::weighted(0.05, any::<Index>());
    let config = Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&(edits, cut), |(edits, cut)| {
        let mut damaged = original.clone();
        for (region, position, bytes) in edits {
            let (_, region) = region.get(&regions);
            let start = region.start + position.index(region.len());
            damaged[start..]
                .iter_mut()
                .zip(bytes)
                .for_each(|(old, new)| *old = new);
        }
        damaged.truncate(cut.map_or(usize::MAX, |cut| cut.index(original.len())));
        ask_everything(&space_with(&build, &crash, &damaged), &crash);
        let _ = inspect(&build.path("damaged"));
        Symbols::new().is_linked_runtime(&build.path("damaged"), FileAddress(offset));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn gcc_output_may_be_damaged() {
    survives_damage(Build::shapes("gcc -g -O2"));
}

#[test]
fn clang_output_may_be_damaged() {
    survives_damage(Build::shapes("clang -g -O2"));
}

#[test]
fn compressed_dwarf_4_may_be_damaged() {
    survives_damage(Build::shapes("gcc -gdwarf-4 -gz"));
}

#[test]
fn cpp_may_be_damaged() {
    survives_damage(Build::new(
        "cc -c pause.c; clang++ -g1 -O2 classes.cpp pause.o -o program",
    ));
}

/// Random damage seldom makes a cycle, so this points every type reference in turn at each type.
#[test]
fn types_may_contain_themselves() {
    let build = Build::new("gcc -g -c shapes.c; gcc shapes.o vault.c pause.c -o program");
    let crash = build.crash();
    let original = fs::read(build.path("program")).unwrap();
    let regions = regions(&original);
    let region = |wanted| {
        regions
            .iter()
            .find(|(name, _)| name == wanted)
            .unwrap()
            .1
            .clone()
    };
    let (entries, abbreviations) = (region(".debug_info"), region(".debug_abbrev"));
    let info = gimli::DebugInfo::new(&original[entries.clone()], gimli::LittleEndian);
    let unit = info.units().next().unwrap().unwrap();
    let abbreviations = unit
        .abbreviations(&gimli::DebugAbbrev::new(
            &original[abbreviations],
            gimli::LittleEndian,
        ))
        .unwrap();

    let (mut types, mut references) = (Vec::new(), Vec::new());
    let mut reader = unit.entries_raw(&abbreviations, None).unwrap();
    while !reader.is_empty() {
        let Some(abbreviation) = reader.read_abbreviation().unwrap() else {
            continue;
        };
        for &attribute in abbreviation.attributes() {
            let position = entries.start + reader.next_offset().0;
            let value = reader.read_attribute(attribute).unwrap().value();
            if let (gimli::DW_AT_type, gimli::AttributeValue::UnitRef(target)) =
                (attribute.name(), value)
            {
                references.push(position);
                types.push(target.0 as u32);
            }
        }
    }
    types.sort();
    types.dedup();
    assert!(types.len() > 10);

    let frame = crash.frames().remove(0);
    for target in types {
        let mut damaged = original.clone();
        for &position in &references {
            damaged[position..position + 4].copy_from_slice(&target.to_le_bytes());
        }
        let variables = space_with(&build, &crash, &damaged).variables(&frame, &mut |_, _| false);
        assert_eq!(variables.len(), 5);
        variables[0].ty.iter().for_each(|ty| explore(ty, 1));
    }
}
