//! A little program that a test assembles, with its source lines, and the script of its crash.
//!
//! The script has the start, the `read` of the input and the fault. The slice plays what lies between,
//! as it does for an engine, so a program that does not fail where its test says gives no slice.
//! The tests of `diagnose` use this file too.

use iced_x86::BlockEncoderOptions;
use iced_x86::code_asm::*;
use rootward_finding::Place;
use rootward_runner::Launch;
use rootward_slice::{Program, Slice, Source};
use rootward_symbols::{AddressSpace, Function};
use rootward_timeline::scripted::{Script, Scripted};
use rootward_timeline::{End, Mapping, Registers};
use rootward_tracer::{Code, Pool, Translation};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

const CODE: u64 = 0x40_0000;
/// Where the input is read to. `main` is given this address.
const INPUT: u64 = 0x60_0000;
/// A page of zeros for a program's variables.
pub const GLOBALS: u64 = 0x70_0000;
/// The page in which `malloc` puts one block after another.
pub const HEAP: u64 = 0x80_0000;
const HEAP_USED: u64 = HEAP + PAGE - 8;
const STACK: u64 = 0x7ffd_0000_0000;
const PAGE: u64 = 4096;

/// What a test gives, so that it can put `?` after each instruction.
pub type Assembled<T = ()> = Result<T, IcedError>;

/// How the instruction that fails does so.
#[derive(Clone, Copy)]
pub enum Failure {
    /// It uses this address, where there is no memory.
    Access(u64),
    Division,
    /// It is a `ud2`.
    Trap,
}

/// A program that is being written. A function comes before its callers, and `main` is the last.
pub struct Listing {
    pub malloc: CodeLabel,
    /// It clears the block's first word, as a real one puts its own link there.
    pub free: CodeLabel,
    pub memcpy: CodeLabel,
    assembler: CodeAssembler,
    main: CodeLabel,
    /// Each of these starts with the index of an instruction. The library has no lines.
    functions: Vec<(usize, &'static str, Option<u32>)>,
    lines: Vec<(usize, u32)>,
    failure: Option<(usize, Failure)>,
}

/// A program that has crashed on an input.
pub struct Crash {
    program: Binary,
    timeline: Scripted,
    input: Vec<u8>,
    launch: Launch,
    translations: Arc<Pool<Translation>>,
}

struct Binary {
    bytes: Vec<u8>,
    /// The first line of each function is None in the library.
    functions: Vec<(Range<u64>, &'static str, Option<u32>)>,
    /// The address at which each line starts.
    lines: Vec<(u64, u32)>,
}

impl Listing {
    pub fn new() -> Assembled<Self> {
        let mut assembler = CodeAssembler::new(64)?;
        let unset = assembler.create_label();
        let mut it = Self {
            malloc: unset,
            free: unset,
            memcpy: unset,
            assembler,
            main: unset,
            functions: Vec::new(),
            lines: Vec::new(),
            failure: None,
        };
        it.malloc = it.begin("malloc", None)?;
        it.assembler.mov(rax, qword_ptr(HEAP_USED))?;
        it.assembler.add(qword_ptr(HEAP_USED), rdi)?;
        it.assembler.add(rax, HEAP as i32)?;
        it.assembler.ret()?;

        it.free = it.begin("free", None)?;
        it.assembler.mov(qword_ptr(rdi), 0)?;
        it.assembler.ret()?;

        it.memcpy = it.begin("memcpy", None)?;
        it.assembler.mov(rax, rdi)?;
        it.assembler.mov(rcx, rdx)?;
        it.assembler.rep().movsb()?;
        it.assembler.ret()?;
        Ok(it)
    }

    fn next_index(&self) -> usize {
        self.assembler.instructions().len()
    }

    fn begin(&mut self, name: &'static str, line: Option<u32>) -> Assembled<CodeLabel> {
        let mut entry = self.label();
        self.assembler.set_label(&mut entry)?;
        self.functions.push((self.next_index(), name, line));
        Ok(entry)
    }

    /// Starts a function of the user's that is declared on a line.
    pub fn function(&mut self, name: &'static str, line: u32) -> Assembled<CodeLabel> {
        self.main = self.begin(name, Some(line))?;
        Ok(self.main)
    }

    pub fn label(&mut self) -> CodeLabel {
        self.assembler.create_label()
    }

    /// Takes the next instruction, which belongs to a line.
    pub fn line(&mut self, line: u32) -> &mut CodeAssembler {
        self.lines.push((self.next_index(), line));
        &mut self.assembler
    }

    /// Takes the instruction at which the run ends.
    pub fn fails(&mut self, line: u32, how: Failure) -> &mut CodeAssembler {
        self.failure = Some((self.next_index(), how));
        self.line(line)
    }

    /// Scripts a run that reads an input, and calls `main` with it.
    pub fn crash_on(mut self, input: &[u8]) -> Assembled<Crash> {
        let first = self.next_index();
        self.begin("_start", None)?;
        self.assembler.syscall()?;
        self.assembler.mov(edi, INPUT as u32)?;
        self.assembler.call(self.main)?;
        self.assembler.hlt()?;
        let options = BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS;
        let encoded = self.assembler.assemble_options(CODE, options)?.inner;
        let (bytes, offsets) = (encoded.code_buffer, encoded.new_instruction_offsets);
        let address = |index: usize| {
            CODE + offsets
                .get(index)
                .map_or(bytes.len() as u64, |&it| it.into())
        };

        let (failing, how) = self.failure.expect("one instruction must fail");
        let places = [first, first + 1, failing].map(address);
        let ends = self.functions.iter().skip(1).map(|it| it.0);
        let functions = self.functions.iter().zip(ends.chain([offsets.len()]));
        let functions = functions
            .map(|(&(start, name, line), end)| (address(start)..address(end), name, line))
            .collect();
        let lines = Vec::from_iter(self.lines.iter().map(|it| (address(it.0), it.1)));
        Ok(Crash {
            timeline: script(&bytes, input, places, how),
            program: Binary {
                bytes,
                functions,
                lines,
            },
            input: input.to_vec(),
            // The process in which the slice plays the run is emptied first, so any program will do.
            launch: Launch::new(std::env::current_exe().unwrap()),
            translations: Arc::default(),
        })
    }
}

fn script(
    code: &[u8],
    input: &[u8],
    [start, after_read, last]: [u64; 3],
    how: Failure,
) -> Scripted {
    let length = input.len() as u64;
    let registers = |pc, result| {
        let mut general = [0; 16];
        for (reg, value) in [
            (rax, result),
            (rsi, INPUT),
            (rdx, length),
            (rsp, STACK + PAGE),
        ] {
            general[iced_x86::Register::from(reg).number()] = value;
        }
        Registers {
            general,
            pc,
            ..Registers::default()
        }
    };
    let page = |start, path: &str| Mapping {
        range: start..start + PAGE,
        readable: true,
        writable: start != CODE,
        executable: start == CODE,
        path: path.into(),
        file_offset: 0,
    };
    let (number, address) = match how {
        Failure::Access(address) => (libc::SIGSEGV, address),
        Failure::Division => (libc::SIGFPE, last),
        Failure::Trap => (libc::SIGILL, last),
    };
    let signal = End::Signal {
        number,
        code: 1,
        address,
    };
    Script::new(registers(start, libc::SYS_read as u64))
        .map(page(CODE, "/little"), code)
        .map(page(INPUT, ""), &[])
        .map(page(GLOBALS, ""), &[])
        .map(page(HEAP, "[heap]"), &[])
        .map(page(STACK, "[stack]"), &[])
        .read_input(INPUT, input, registers(after_read, length))
        .end(registers(last, 0), signal)
}

impl Crash {
    pub fn slice(&mut self) -> Slice<'_> {
        Slice::of(Source {
            timeline: &mut self.timeline,
            program: &self.program,
            launch: &self.launch,
            input: &self.input,
            report: None,
            translations: &self.translations,
            deadline: Instant::now() + Duration::from_secs(300),
        })
        .expect("the program should fail as its script says")
    }
}

impl Binary {
    fn function_at(&self, pc: u64) -> Option<&(Range<u64>, &'static str, Option<u32>)> {
        self.functions.iter().find(|it| it.0.contains(&pc))
    }
}

impl Code for Binary {
    fn bytes(&self, address: u64) -> &[u8] {
        let offset = address.wrapping_sub(CODE) as usize;
        self.bytes.get(offset..).unwrap_or_default()
    }

    fn function(&self, pc: u64) -> Option<Function> {
        self.function_at(pc).map(|(range, name, _)| Function {
            entry: range.start,
            ranges: vec![range.clone()],
            names: vec![name.to_string()],
        })
    }

    fn import_at(&self, _: u64) -> Option<&str> {
        None
    }
}

impl Program for Binary {
    fn places(&self, pc: u64) -> Vec<Place> {
        let line = self.lines.iter().rfind(|it| it.0 <= pc).map(|it| it.1);
        let place = self.function_at(pc).map(|&(_, name, function_line)| Place {
            module: "little".to_owned(),
            offset: pc - CODE,
            function: Some(name.to_owned()),
            file: function_line.map(|_| "little.c".to_owned()),
            line: function_line.and(line),
            column: None,
            function_line,
        });
        Vec::from_iter(place)
    }

    fn is_user(&self, place: &Place) -> bool {
        place.file.is_some()
    }

    fn is_harness(&self, _: &Place) -> bool {
        false
    }

    fn space(&self) -> Option<&AddressSpace> {
        None
    }
}
