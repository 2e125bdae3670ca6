//! Builds the programs of `tests/programs` and holds them at their fault.

use rootward_symbols::{AddressSpace, Frame, MappedFile, Storage, Symbols, Variable};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use tempfile::TempDir;

/// A folder with a copy of the programs, in which `program` is built.
pub struct Build {
    folder: Arc<TempDir>,
}

impl Build {
    /// Runs a shell script in the copy.
    pub fn new(script: &str) -> Self {
        let build = Self {
            folder: TempDir::with_prefix("a build ").unwrap().into(),
        };
        fs::create_dir(build.path("")).unwrap();
        for source in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs")).unwrap()
        {
            let source = source.unwrap();
            fs::copy(source.path(), build.path("").join(source.file_name())).unwrap();
        }
        build.run(script);
        build
    }

    pub fn shapes(compiler: &str) -> Self {
        Self::new(&format!("{compiler} shapes.c vault.c pause.c -o program"))
    }

    pub fn run(&self, script: &str) {
        let output = Command::new("sh")
            .args(["-ec", script])
            .current_dir(self.path(""))
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{script}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder
            .path()
            .canonicalize()
            .unwrap()
            .join("programs")
            .join(name)
    }

    /// The number of the line that has the comment `@mark`.
    pub fn line(&self, source: &str, mark: &str) -> Option<u32> {
        let text = fs::read_to_string(self.path(source)).unwrap();
        let index = text
            .lines()
            .position(|line| line.contains(&format!("@{mark}")))
            .unwrap();
        Some(index as u32 + 1)
    }

    pub fn crash(&self) -> Crash {
        self.crash_with(&Symbols::new())
    }

    pub fn crash_with(&self, symbols: &Symbols) -> Crash {
        let mut command = Command::new(self.path("program"));
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut registers = || {
            let line = lines.next().expect("the program should fault").unwrap();
            line.split_whitespace()
                .map(|word| word.parse().unwrap())
                .collect::<Vec<u64>>()
                .try_into()
                .unwrap()
        };
        let (at_fault, in_handler) = (registers(), registers());
        let process = Path::new("/proc").join(child.id().to_string());
        let files: Vec<_> = fs::read_to_string(process.join("maps"))
            .unwrap()
            .lines()
            .filter_map(mapped_file)
            .collect();
        let memory = File::open(process.join("mem")).unwrap();
        Crash {
            space: symbols.address_space(files.clone()),
            files,
            at_fault,
            in_handler,
            memory,
            child,
            _folder: self.folder.clone(),
        }
    }
}

fn mapped_file(line: &str) -> Option<MappedFile> {
    let hex = |text| u64::from_str_radix(text, 16).unwrap();
    let fields: Vec<_> = line.split_whitespace().collect();
    let (start, end) = fields[0].split_once('-')?;
    Some(MappedFile {
        range: hex(start)..hex(end),
        file_offset: hex(fields[2]),
        path: line[line.find('/')?..].into(),
    })
}

pub struct Crash {
    pub space: AddressSpace,
    pub files: Vec<MappedFile>,
    pub at_fault: [u64; 17],
    pub in_handler: [u64; 17],
    memory: File,
    child: Child,
    /// Files are read at the first question, so they must still be there.
    _folder: Arc<TempDir>,
}

impl Crash {
    pub fn pc(&self) -> u64 {
        self.at_fault[16]
    }

    pub fn read(&self, address: u64, buffer: &mut [u8]) -> bool {
        self.memory.read_exact_at(buffer, address).is_ok()
    }

    pub fn unwind(&self, registers: &[u64; 17]) -> Vec<Frame> {
        self.space.unwind(
            registers,
            &mut |address, buffer| self.read(address, buffer),
            usize::MAX,
        )
    }

    pub fn frames(&self) -> Vec<Frame> {
        self.unwind(&self.at_fault)
    }

    /// The functions of the frames, inlined ones too, up to `main`.
    pub fn functions(&self, frames: &[Frame]) -> Vec<String> {
        let places = frames
            .iter()
            .flat_map(|frame| self.space.places(frame.instruction()));
        let mut names: Vec<_> = places
            .map(|place| place.function.unwrap_or_else(|| "?".into()))
            .collect();
        names.truncate(
            names
                .iter()
                .position(|name| name.ends_with("main"))
                .map_or(usize::MAX, |main| main + 1),
        );
        names
    }

    pub fn variable(&self, frame: &Frame, name: &str) -> Variable {
        let variables = self
            .space
            .variables(frame, &mut |address, buffer| self.read(address, buffer));
        let found = variables.iter().find(|variable| variable.name == name);
        found
            .unwrap_or_else(|| panic!("no {name} among {variables:?}"))
            .clone()
    }

    /// The number in `size` bytes of a variable, from `offset` on.
    pub fn value(&self, frame: &Frame, name: &str, offset: u64, size: usize) -> u64 {
        let variable = self.variable(frame, name);
        let piece = variable
            .pieces
            .iter()
            .find(|piece| (piece.offset..piece.offset + piece.size).contains(&offset));
        let piece = piece.unwrap_or_else(|| panic!("{variable:?} has no byte {offset}"));
        let mut bytes = [0; 8];
        match piece.storage {
            Storage::Memory(address) => {
                assert!(self.read(address + offset - piece.offset, &mut bytes[..size]))
            }
            Storage::Register(number) => {
                bytes = frame.registers[usize::from(number)].unwrap().to_le_bytes()
            }
            Storage::Value(value) => bytes = value.to_le_bytes(),
        }
        bytes[size..].fill(0);
        u64::from_le_bytes(bytes)
    }
}

impl Drop for Crash {
    fn drop(&mut self) {
        // Waiting closes its standard input, which ends it.
        self.child.wait().unwrap();
    }
}
