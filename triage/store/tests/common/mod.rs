//! Small records to fill a store with.
#![allow(dead_code)]

use rootward_finding::{
    Cause, Confidence, Ending, Evidence, Fact, Finding, Harm, Kind, Level, Manner, Method, Outcome,
    Place, Severity, Step,
};
use rootward_store::{
    Build, Crash, Digest, Error, Group, KeptFile, Report, RunOptions, Setup, SourceMap, Standing,
    Store, Target, TargetName, Traits,
};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const PROGRAM: &[u8] = b"#!/bin/sh\nexit 7\n";

pub fn name(text: &str) -> TargetName {
    text.parse().unwrap()
}

pub fn conditions() -> Digest {
    Digest::of(b"conditions")
}

pub fn target(text: &str) -> Target {
    let build = Build {
        program: KeptFile {
            path: "/opt/app".into(),
            name: "app".into(),
            digest: Digest::of(PROGRAM),
        },
        libraries: Vec::new(),
        debug_files: Vec::new(),
        system_libraries: vec!["/lib/libc.so.6".into()],
        library_path: None,
        script: true,
        libfuzzer: false,
        fuzzing: Default::default(),
        shadow_memory: false,
        has_lines: false,
    };
    let options = RunOptions {
        timeout_ms: Some(1500),
        env: vec![("MODE".into(), "strict".into())],
        source_maps: vec![SourceMap {
            from: "/build".into(),
            to: "/src".into(),
        }],
        ..RunOptions::default()
    };
    Target {
        name: name(text),
        declared: true,
        updated: 1_700_000_000,
        setup: Setup {
            build,
            asan: None,
            args: vec![OsStr::from_bytes(b"caf\xe9").into(), "@@".into()],
            args_folder: None,
            options,
        },
    }
}

fn place(line: u32) -> Place {
    Place {
        module: "app".into(),
        offset: 0x1139,
        function: Some("reset".into()),
        file: Some("/build/a.c".into()),
        line: Some(line),
        column: Some(5),
        function_line: Some(1),
    }
}

pub fn finding(line: u32) -> Finding {
    Finding {
        steps: vec![Step {
            place: place(line),
            variable: Some("img->buf".into()),
            value: None,
            fact: Fact::Worded {
                sentence: "set to null".into(),
                value: Some("0".into()),
            },
            evidence: Evidence::Watchpoint,
        }],
        input_offsets: vec![0..2, 4..8],
        engine: "native".into(),
        ..Finding::new(
            Kind::NullDereference,
            Cause {
                variables: vec!["img->buf".into()],
                confidence: Confidence::Medium,
                step: Some(0),
                ..Cause::new(
                    place(line),
                    Method::ReverseExecution,
                    Fact::Worded {
                        sentence: "`img->buf` is set to null".into(),
                        value: None,
                    },
                )
            },
            Ending {
                manner: Manner::Worded("SIGSEGV reading 0x0".into()),
                runtime_frames: Vec::new(),
                last_words: None,
                site: place(99),
                signature: "draw main".into(),
                stack: vec![place(99)],
                registers: [("rip".to_owned(), u64::MAX)].into(),
                output: "loading\n".into(),
            },
            Severity {
                level: Level::Low,
                harm: Harm::Worded("reads near null".into()),
            },
        )
    }
}

pub fn group(line: u32) -> Group {
    let finding = finding(line);
    let key = Digest::of(&line.to_le_bytes());
    Group::new(Traits {
        cause: key.into(),
        line: Some(key),
        method: finding.cause.method,
        kind: finding.kind,
        level: finding.severity.level,
        flaky: false,
        unnamed: None,
        confidence: None,
        other_lines: Vec::new(),
        rival_lines: Vec::new(),
        aliases: Vec::new(),
        past: None,
        needs_asan: false,
        signature: finding.ending.signature,
        site: finding.ending.site,
    })
}

/// Adds an input that crashes with its cause on `line`, or that does not crash.
pub fn triage(store: &Store, target: &Target, input: &[u8], line: Option<u32>) -> Crash {
    try_triage(store, target, input, line).unwrap()
}

pub fn try_triage(
    store: &Store,
    target: &Target,
    input: &[u8],
    line: Option<u32>,
) -> Result<Crash, Error> {
    let mut crash = store.add_crash(&target.name, "input".into(), input)?;
    let reason = "exited with status 0 in 5 of 5 runs";
    let outcome = match line {
        Some(line) => Outcome::Crashed(Box::new(finding(line))),
        None => Outcome::unreproduced(reason.into(), None),
    };
    let report = Report {
        setup: store.put_setup(&target.setup)?,
        outcome,
        sources: Default::default(),
        used: None,
    };
    let report = store.put_report(&report)?;
    let group = line.map(group);
    crash.standing = match &group {
        Some(group) => Standing::Grouped {
            report,
            group: group.id,
            engine: "native".into(),
            attempts: finding(0).attempts,
        },
        None => Standing::Unreproduced {
            hindrance: None,
            report,
            reason: reason.into(),
        },
    };
    store.settle(&crash, conditions(), group.as_ref())?;
    Ok(crash)
}

/// A new store with one target, named `app`.
pub fn store() -> (tempfile::TempDir, Store, Target) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::create(folder.path()).unwrap();
    store.put_file(PROGRAM).unwrap();
    store.put_target(&target("app")).unwrap();
    (folder, store, target("app"))
}

/// The fixture was written once, by the first release. Never write it again: add another.
pub fn unpack_format_1(folder: &Path) {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1.tar.gz");
    // It names a program that it does not hold.
    let program = Digest::of(PROGRAM).to_string();
    let files = folder.join("files").join(&program[..2]);
    fs::create_dir_all(&files).unwrap();
    fs::write(files.join(program), PROGRAM).unwrap();
    let mut unpack = Command::new("tar");
    unpack.args(["-xzf", fixture, "--no-same-owner", "-C"]);
    assert!(unpack.arg(folder).status().unwrap().success());
}

/// The plain files in a folder and below it, in order, by their paths from there.
pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = PathBuf::from(entry.file_name());
        files.extend(files_below(&entry.path()).iter().map(|it| name.join(it)));
        files.extend(entry.path().is_file().then_some(name));
    }
    files.sort();
    files
}

/// Each count of `app` is the length of its list, and each listed crash is found by its id.
pub fn assert_counts_agree(store: &Store) {
    let app = name("app");
    let (unreproduced, pending) = store.ungrouped_counts(&app).unwrap();
    let mut lists = vec![
        (unreproduced, store.unreproduced(&app, usize::MAX)),
        (pending, store.pending(&app, usize::MAX)),
    ];
    for group in store.groups(&app).unwrap() {
        lists.push((group.count, store.members(&app, group.id, None, usize::MAX)));
    }
    for (count, crashes) in lists {
        let crashes = crashes.unwrap();
        assert_eq!(crashes.len() as u64, count);
        for crash in crashes {
            assert_eq!(store.crash(crash.id).unwrap(), Some(crash));
        }
    }
    let tickets = store.tickets(&app, usize::MAX).unwrap();
    assert_eq!(tickets.len() as u64, store.queued_count(&app).unwrap());
}
