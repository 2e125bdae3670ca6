//! A large store, made quickly: a few inputs are triaged, and the rest filed with their results.

use rootward_store::{Crash, Digest, Group, Store, TargetName};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, thread};

pub const BUGS: u16 = 100;
const SITES: u64 = 2;
const INPUT_BYTES: usize = 1024;
const THREADS: u64 = 16;
const CAMPAIGN_SECONDS: u64 = 30 * 24 * 3600;

/// The first two bytes pick the bug, and the third where it crashes.
fn program(bugs: u16) -> String {
    let mut source = String::from("#include <stdio.h>\nchar storage[2], *buffer = storage;\n");
    for bug in 0..bugs {
        writeln!(source, "void reset_{bug}(void) {{\n    buffer = NULL;\n}}").unwrap();
    }
    source += "int first(void) { return buffer[0]; }\nint second(void) { return buffer[1]; }\n";
    source += "int main(void) {\n    int low = getchar();\n    switch (low + 256 * getchar()) {\n";
    for bug in 0..bugs {
        writeln!(source, "    case {bug}: reset_{bug}(); break;").unwrap();
    }
    source + "    }\n    return getchar() ? second() : first();\n}\n"
}

/// Differs from every input with another number or label.
pub fn input(number: u64, bugs: u16, label: &str) -> Vec<u8> {
    let [low, high] = ((number / SITES % u64::from(bugs)) as u16).to_le_bytes();
    let mut input = vec![low, high, (number % SITES) as u8];
    input.extend(format!("{label} {number}").bytes());
    input.resize(INPUT_BYTES, b'.');
    input
}

pub struct Seed {
    pub store: PathBuf,
    /// What came of each bug at each site, in the order of [`input`].
    pub results: Vec<(Crash, Group)>,
    bugs: u16,
    count: u64,
}

impl Seed {
    pub fn new(folder: &Path, bugs: u16) -> Self {
        let count = u64::from(bugs) * SITES;
        fs::write(folder.join("app.c"), program(bugs)).unwrap();
        fs::create_dir(folder.join("in")).unwrap();
        for number in 0..count {
            fs::write(
                folder.join(format!("in/{number:04}")),
                input(number, bugs, "seed"),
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
            bugs,
            count,
        }
    }

    /// Gives every bug as many crashes as any other.
    pub fn fill_to(&mut self, count: u64) {
        self.fill(count, |number| (number, 0));
    }

    /// Gives one bug half the crashes, and dates them over a month.
    pub fn fill_like_a_campaign(&mut self, count: u64) {
        self.fill(count, |number| {
            let like = if number % 2 == 0 {
                number / 2
            } else {
                number / 2 % SITES
            };
            (like, (count - number) * CAMPAIGN_SECONDS / count)
        });
    }

    /// `plan` gives each new crash the number of an input that it is like, and its age in seconds.
    fn fill(&mut self, count: u64, plan: impl Fn(u64) -> (u64, u64) + Sync) {
        let (store, target) = (Store::open(&self.store).unwrap(), target());
        let file = |number: u64| {
            let (like, age) = plan(number);
            let content = input(like, self.bugs, &number.to_string());
            let (like, group) = &self.results[like as usize % self.results.len()];
            let name =
                format!("out/default/crashes/id:{number:06},sig:11,src:000001,op:havoc,rep:4");
            let mut crash = store.prepare_crash(&target, name.into(), &content).unwrap();
            crash.standing = like.standing.clone();
            crash.received -= age;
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
