//! A program in `tests/programs`, and what its comments say to expect of it.

use super::{Bench, Outcome, Stop};
use std::fs;
use std::path::{Path, PathBuf};

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs");

pub struct Program {
    pub path: PathBuf,
    pub text: String,
    pub bugs: Vec<Mark>,
    pub clean: Vec<Input>,
    /// Whether triage is given the clean inputs with `--clean` too.
    pub passes_clean: bool,
    /// The only builds in which the comments hold. Empty for the usual ones.
    pub builds: Vec<String>,
    /// Added to every build.
    pub flags: Vec<String>,
    /// Turns the same source into a shared library for the program to link.
    pub library_flag: Option<String>,
}

/// One bug that triage must find.
pub struct Mark {
    pub name: String,
    /// Any of these will do.
    pub kinds: Vec<String>,
    pub inputs: Vec<Input>,
    /// Any of these is its cause.
    pub lines: Vec<u32>,
    /// Where all its crashes must be said to happen.
    pub site: Option<u32>,
    /// What `rootward show` must print for it.
    pub says: Vec<String>,
    pub never_says: Vec<String>,
}

pub struct Input {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Program {
    /// The file name of each program that stands for a kind of fault.
    pub fn faults() -> Vec<String> {
        let entries = fs::read_dir(FOLDER)
            .expect("tests/programs is readable")
            .flatten();
        let mut names: Vec<_> = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| [".c", ".cpp", ".rs"].iter().any(|end| name.ends_with(end)))
            .collect();
        names.sort();
        names
    }

    /// `name` is relative to `tests/programs`, or absolute.
    pub fn load(name: impl AsRef<Path>) -> Outcome<Self> {
        let path = Path::new(FOLDER).join(name);
        let text = fs::read_to_string(&path)?;
        let (mut bugs, mut clean, mut flags, mut library_flag) = (vec![], vec![], vec![], None);
        let (mut builds, mut passes_clean) = (vec![], false);
        for (key, value) in text
            .lines()
            .filter_map(|l| l.strip_prefix("// ")?.split_once(": "))
        {
            match key.split_once(' ').unwrap_or((key, "")) {
                ("bug", name) => bugs.push(mark(name, value, &text)?),
                ("clean", "") => clean = inputs("clean", value)?,
                ("flags", "") => flags = value.split(' ').map(String::from).collect(),
                ("library", "") => library_flag = Some(value.to_owned()),
                ("builds", "") => builds = value.split(' ').map(String::from).collect(),
                ("triage", "with") => {
                    ensure_eq!(value, "--clean");
                    passes_clean = true;
                }
                (name, "says") => named(&mut bugs, name)?.says.push(value.to_owned()),
                (name, "never says") => named(&mut bugs, name)?.never_says.push(value.to_owned()),
                (name, "crashes at") => {
                    let is_site = |line: &str| !line.starts_with("//") && line.contains(value);
                    let site = find_lines(&text, is_site).next();
                    ensure!(site.is_some(), "no line holds `{value}`");
                    named(&mut bugs, name)?.site = site;
                }
                _ => {}
            }
        }
        Ok(Self {
            path,
            text,
            bugs,
            clean,
            passes_clean,
            builds,
            flags,
            library_flag,
        })
    }

    /// Copies a program to the test's `src` folder, with `preface` before its first line.
    pub fn copy(name: &str, bench: &Bench, preface: &str) -> Outcome<Self> {
        bench.write("src/input.h", fs::read(Path::new(FOLDER).join("input.h"))?)?;
        let text = format!("{preface}{}", Self::load(name)?.text);
        Self::load(bench.write(&format!("src/{name}"), text)?)
    }

    pub fn file_name(&self) -> &str {
        self.path
            .file_name()
            .and_then(|name| name.to_str())
            .unwrap_or_default()
    }

    pub fn stem(&self) -> &str {
        self.file_name().split('.').next().unwrap_or_default()
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.bugs
            .iter()
            .flat_map(|bug| &bug.inputs)
            .chain(&self.clean)
    }

    /// Writes every input to the test's `inputs` folder.
    pub fn write_inputs(&self, bench: &Bench) -> Outcome {
        for input in self.inputs() {
            bench.write(&format!("inputs/{}", input.name), &input.bytes)?;
        }
        Ok(())
    }

    /// The number of the first line that holds `text`.
    pub fn line_of(&self, text: &str) -> Outcome<u32> {
        find_lines(&self.text, |line| line.contains(text))
            .next()
            .ok_or_else(|| Stop::Fail(format!("{} has no `{text}`", self.file_name())))
    }
}

fn find_lines(text: &str, matches: impl Fn(&str) -> bool) -> impl Iterator<Item = u32> {
    (1..)
        .zip(text.lines())
        .filter_map(move |(number, line)| matches(line).then_some(number))
}

fn named<'a>(bugs: &'a mut [Mark], name: &str) -> Outcome<&'a mut Mark> {
    let mark = bugs.iter_mut().find(|mark| mark.name == name);
    mark.ok_or_else(|| {
        Stop::Fail(format!(
            "`// bug {name}` must come before what is said of it"
        ))
    })
}

fn mark(name: &str, value: &str, text: &str) -> Outcome<Mark> {
    let (kinds, list) = value.split_once(' ').unwrap_or((value, ""));
    let is_cause = |line: &str| {
        let names = line.split_once("// cause: ").map(|(_, names)| names);
        names.is_some_and(|names| names.split(", ").any(|other| other == name))
    };
    Ok(Mark {
        name: name.to_owned(),
        kinds: kinds.split('|').map(String::from).collect(),
        inputs: inputs(name, list)?,
        lines: find_lines(text, is_cause).collect(),
        site: None,
        says: Vec::new(),
        never_says: Vec::new(),
    })
}

/// Reads a JSON list of strings, in which each character stands for one byte.
fn inputs(prefix: &str, list: &str) -> Outcome<Vec<Input>> {
    let texts: Vec<String> = serde_json::from_str(list)?;
    let input = |(number, text): (u32, String)| {
        Ok(Input {
            name: format!("{prefix}-{number}"),
            bytes: text.chars().map(u8::try_from).collect::<Result<_, _>>()?,
        })
    };
    (1..).zip(texts).map(input).collect()
}
