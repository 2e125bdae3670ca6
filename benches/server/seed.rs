//! A large store, made quickly: a few inputs are triaged, and the rest filed with their results.

use rootward_store::{Crash, Digest, Group, Store, TargetName};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, thread};

pub const BUGS: u8 = 100;
const SITES: u64 = 2;
const INPUT_BYTES: usize = 1024;
const THREADS: u64 = 16;

/// The first byte picks the bug, and the second where it crashes.
fn program() -> String {
    let mut source = String::from("#include <stdio.h>\nchar storage[2], *buffer = storage;\n");
    for bug in 0..BUGS {
        writeln!(source, "void reset_{bug}(void) {{\n    buffer = NULL;\n}}").unwrap();
    }
    source += "int first(void) { return buffer[0]; }\nint second(void) { return buffer[1]; }\n";
    source += "int main(void) {\n    switch (getchar()) {\n";
    for bug in 0..BUGS {
        writeln!(source, "    case {bug}: reset_{bug}(); break;").unwrap();
    }
    source + "    }\n    return getchar() ? second() : first();\n}\n"
}

/// Differs from every input with another number or label.
pub fn input(number: u64, label: &str) -> Vec<u8> {
    let mut input = vec![
        (number / SITES % u64::from(BUGS)) as u8,
        (number % SITES) as u8,
    ];
    input.extend(format!("{label} {number}").bytes());
    input.resize(INPUT_BYTES, b'.');
    input
}

pub struct Seed {
    pub store: PathBuf,
    /// What came of each bug at each site, in the order of [`input`].
    pub results: Vec<(Crash, Group)>,
    count: u64,
}

impl Seed {
    pub fn new(folder: &Path) -> Self {
        let count = u64::from(BUGS) * SITES;
        fs::write(folder.join("app.c"), program()).unwrap();
        fs::create_dir(folder.join("in")).unwrap();
        for number in 0..count {
            fs::write(
                folder.join(format!("in/{number:04}")),
                input(number, "seed"),
            )
            .unwrap();
        }
        for (program, words) in [
            ("cc", "-g -O0 app.c -o app"),
            (
                env!("CARGO_BIN_EXE_rootward"),
                "triage --store store in -- ./app",
            ),
        ] {
            let mut command = Command::new(program);
            command
                .args(words.split(' '))
                .current_dir(folder)
                .stdout(Stdio::null());
            assert!(command.status().unwrap().success());
        }
        let path = folder.join("store");
        let (store, target) = (Store::open(&path).unwrap(), target());
        let mut results = Vec::new();
        for group in store.groups(&target).unwrap() {
            let members = store.members(&target, group.id, None, usize::MAX).unwrap();
            results.extend(members.into_iter().map(|crash| (crash, group.clone())));
        }
        results.sort_by(|(a, _), (b, _)| a.name.cmp(&b.name));
        assert_eq!(results.len() as u64, count);
        Self {
            store: path,
            results,
            count,
        }
    }

    pub fn fill_to(&mut self, count: u64) {
        let (store, target) = (Store::open(&self.store).unwrap(), target());
        let file = |number: u64| {
            let (like, group) = &self.results[number as usize % self.results.len()];
            let name =
                format!("out/default/crashes/id:{number:06},sig:11,src:000001,op:havoc,rep:4");
            let crash = Crash {
                standing: like.standing.clone(),
                ..store
                    .prepare_crash(&target, name.into(), &input(number, "seed"))
                    .unwrap()
            };
            store
                .settle(&crash, Digest::of(b"seed"), Some(group))
                .unwrap();
        };
        thread::scope(|scope| {
            for first in self.count..self.count + THREADS {
                scope.spawn(move || (first..count).step_by(THREADS as usize).for_each(file));
            }
        });
        // Otherwise the first uploads would wait for all this to be written out.
        assert!(
            Command::new("sync")
                .arg("-f")
                .arg(&self.store)
                .status()
                .unwrap()
                .success()
        );
        self.count = self.count.max(count);
    }
}

pub fn target() -> TargetName {
    "app".parse().unwrap()
}
