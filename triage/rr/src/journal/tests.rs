//! Traces that are told here event by event, in the words of `rr dump`.

use super::Journal;
use rootward_timeline::{End, Registers};

const STACK: u64 = 0x7ffd_0000;
const ALTERNATE_STACK: u64 = 0x7f00_0000;
const SEGV: &str = "SIGNAL: SIGSEGV(det)'";
const ABRT: &str = "SIGNAL: SIGABRT(async)'";
const HANDLER: &str = "SIGNAL_HANDLER: SIGSEGV(det)'";

#[derive(Default)]
struct Dump {
    text: String,
    events: u64,
}

impl Dump {
    fn event(mut self, thread: u32, name: &str, values: &[(&str, u64)]) -> Self {
        self.events += 1;
        let time = self.events;
        self.text += &format!(
            "{{\n  real_time:1.5 global_time:{time}, event:`{name} tid:{thread}, ticks:9\n"
        );
        for register in Registers::NAMES
            .into_iter()
            .chain(["rip", "eflags", "fs_base"])
        {
            let given = values.iter().find(|(name, _)| *name == register);
            self.text += &format!("{register}:{:#x} ", given.map_or(0, |it| it.1));
        }
        self.line("")
    }

    fn call(self, thread: u32, name: &str, values: &[(&str, u64)]) -> Self {
        self.event(
            thread,
            &format!("SYSCALL: {name}' (state:EXITING_SYSCALL)"),
            values,
        )
    }

    fn line(mut self, line: &str) -> Self {
        self.text += &format!("  {line}\n");
        self
    }

    fn wrote(self, address: u64, length: u64) -> Self {
        self.line(&format!(
            "{{ tid:1, addr:{address:#x}, length:{length:#x} }}"
        ))
    }

    fn clones(self, parent: u32, child: u32, flags: u32) -> Self {
        let change =
            format!("TraceTaskEvent::CLONE tid={child} parent={parent} clone_flags={flags:#x}");
        self.call(parent, "clone", &[]).line(&change)
    }

    fn dies(self, thread: u32, status: i32) -> Self {
        self.event(thread, "EXIT'", &[]).line(&format!(
            "TraceTaskEvent::EXIT tid={thread} status={status}"
        ))
    }

    fn exits(self, thread: u32, status: i32) -> Self {
        let entry = "SYSCALL: exit_group' (state:ENTERING_SYSCALL)";
        self.event(thread, entry, &[("rsp", STACK), ("rip", 0x1002)])
            .dies(thread, status << 8)
    }

    fn faults_into_handler(self) -> Self {
        self.event(1, SEGV, &[("rsp", STACK), ("rip", 0x1234)])
            .event(1, HANDLER, &[("rsp", ALTERNATE_STACK)])
    }

    fn journal(self) -> Journal {
        Journal::read(self.text.as_bytes(), u64::MAX).unwrap()
    }
}

#[test]
fn a_handler_that_aborts_does_not_hide_the_fault() {
    let in_handler = [("rsp", ALTERNATE_STACK - 512)];
    let dump = Dump::default()
        .faults_into_handler()
        .call(1, "tgkill", &in_handler);
    let ending = dump.event(1, ABRT, &in_handler).dies(1, 6).journal().ending;
    assert!(matches!(
        ending.end,
        End::Signal {
            number: libc::SIGSEGV,
            ..
        }
    ));
    assert_eq!((ending.event, ending.registers.pc), (1, 0x1234));
}

#[test]
fn a_fault_that_the_program_survives_is_not_its_end() {
    let ending = Dump::default()
        .faults_into_handler()
        .exits(1, 3)
        .journal()
        .ending;
    assert_eq!((ending.end, ending.registers.pc), (End::Exit(3), 0x1000));
}

#[test]
fn a_wrapper_gives_way_to_the_process_that_crashed() {
    let dump = Dump::default()
        .clones(1, 2, 0x11)
        .exits(2, 0)
        .clones(1, 3, 0x11);
    let dump = dump
        .call(3, "execve", &[])
        .line("TraceTaskEvent::EXEC tid=3 file=/a tid=9");
    let dump = dump
        .clones(3, 4, 0x3d0f00)
        .event(4, ABRT, &[])
        .dies(4, 6)
        .dies(3, 6);
    let journal = dump.exits(1, 134).journal();
    assert_eq!(
        (journal.process, journal.start, journal.is_loaded),
        (3, 5, true)
    );
    assert_eq!(journal.threads, [3, 4]);
}

#[test]
fn reads_carry_their_place_in_the_file() {
    let read = |dump: Dump, at| dump.call(1, "read", &[("rdi", 3), ("rax", 4)]).wrote(at, 4);
    let dump = read(read(Dump::default(), 0x100), 0x200);
    let dump = read(dump.call(1, "lseek", &[("rdi", 3), ("rax", 90)]), 0x300);
    let dump = read(dump.call(1, "close", &[("rdi", 3)]), 0x400);
    let writes = dump.exits(1, 1).journal().writes.into_iter();
    let places: Vec<_> = writes
        .map(|it| (it.write.range.start, it.write.input_offset.unwrap()))
        .collect();
    assert_eq!(places, [(0x100, 0), (0x200, 4), (0x300, 90), (0x400, 0)]);
}

#[test]
fn fresh_and_moved_memory_counts_as_written() {
    let dump = Dump::default()
        .call(1, "brk", &[("rax", 0x5000)])
        .call(1, "brk", &[("rax", 0x6800)])
        .call(1, "mmap", &[("rax", -12_i64 as u64), ("rsi", 1)])
        .call(
            1,
            "mremap",
            &[
                ("rdi", 0x10000),
                ("rsi", 0x1000),
                ("rdx", 0x3000),
                ("rax", 0x20000),
            ],
        );
    let writes = dump.exits(1, 1).journal().writes.into_iter();
    let writes: Vec<_> = writes
        .map(|it| (it.write.range, it.write.moved_from))
        .collect();
    assert_eq!(
        writes,
        [
            (0x5000..0x7000, None),
            (0x20000..0x21000, Some(0x10000)),
            (0x21000..0x23000, None)
        ]
    );
}

#[test]
fn a_trace_that_is_cut_short_or_too_long_is_refused() {
    let error = |dump: Dump, most| {
        Journal::read(dump.text.as_bytes(), most)
            .unwrap_err()
            .to_string()
    };
    assert!(error(Dump::default().call(1, "read", &[]), 9).contains("how the program ended"));
    assert!(error(Dump::default().exits(1, 0), 2).contains("more than 2 events"));
}
