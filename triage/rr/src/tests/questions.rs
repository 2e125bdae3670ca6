//! A fixed list of questions about a run of `tiny.s`, each with its right answer.
//!
//! The recorded exchanges hold these questions in this order, so a change here needs a new recording.

use super::tiny::{Crash, Tiny};
use super::word;
use crate::Replay;
use rootward_timeline::Direction::{Backward, Forward};
use rootward_timeline::{Direction, End, Hit, Moment, Probe, ThreadId, Timeline};

/// The register in which the program counts its turns.
const RBX: usize = 3;

pub(super) fn ask(timeline: &mut Replay, tiny: &Tiny, crash: &Crash) {
    let end = timeline.end().0;
    let mut run = Run {
        timeline,
        tiny,
        crash,
        end,
    };
    run.ends_at_the_fault();
    run.maps_the_program();
    run.reads_as_far_as_memory_goes();
    run.finds_writes();
    run.finds_executions();
    run.finds_the_nearest_of_several_probes();
    run.tells_equal_registers_apart();
    run.finds_the_input_being_read();
}

struct Run<'a> {
    timeline: &'a mut Replay,
    tiny: &'a Tiny,
    crash: &'a Crash,
    end: Moment,
}

impl Run<'_> {
    fn ends_at_the_fault(&self) {
        let site = self.tiny.address(self.crash.site);
        let is_null = self.crash.signal == libc::SIGSEGV;
        let fault = End::Signal {
            number: self.crash.signal,
            // Both SEGV_MAPERR and FPE_INTDIV.
            code: 1,
            address: if is_null { 0 } else { site },
        };
        assert_eq!(self.timeline.end().1, fault);
        assert_eq!(self.timeline.thread(self.end), ThreadId(0));
        self.assert_at(self.end, self.crash.site);
    }

    fn maps_the_program(&self) {
        let holding = |label| {
            let address = self.tiny.address(label);
            let mut mappings = self.timeline.mappings().iter();
            mappings.find(|it| it.range.contains(&address)).unwrap()
        };
        let (code, data) = (holding("_start"), holding("input"));
        assert_eq!((&code.path, code.file_offset), (&self.tiny.path, 0x1000));
        assert!(code.executable && !code.writable);
        assert!(data.readable && data.writable);
    }

    fn reads_as_far_as_memory_goes(&mut self) {
        assert_eq!(self.word(self.end, "count"), 3);
        let (top, buffer) = (self.tiny.address("stack_top"), &mut [0; 64]);
        assert_eq!(self.timeline.read(self.end, top, buffer).unwrap(), 16);
        assert_eq!(self.timeline.read(self.end, 0, buffer).unwrap(), 0);
    }

    fn finds_writes(&mut self) {
        let count = [self.write("count")];
        let same = self.find(self.end, Backward, &count).unwrap();
        self.assert_at(same.moment, "after_same_count");
        assert_eq!(same.kernel, None);

        let first = self.find_in_turn(1, same.moment, Backward, &count);
        self.assert_at(first, "after_count");
        assert_eq!(self.word(first, "count"), 1);
        assert_eq!(self.find(first, Backward, &count), None);

        let second = self.find(first, Forward, &count).unwrap().moment;
        assert_eq!(self.word(second, "count"), 2);
        self.assert_order(first, second);
        assert_eq!(self.find(same.moment, Forward, &count), None);
        assert_eq!(self.find(self.end, Backward, &[self.write("unused")]), None);
    }

    fn finds_executions(&mut self) {
        let turn = [self.execute("turn")];
        let last = self.find(self.end, Backward, &turn).unwrap().moment;
        self.assert_at(last, "turn");
        assert_eq!(self.timeline.registers(last).general[RBX], 2);

        let first = self.find_in_turn(0, last, Backward, &turn);
        assert_eq!(self.find_in_turn(2, first, Forward, &turn), last);
        self.assert_order(first, last);

        // The breakpoint on the instruction that faults is the end itself, and not before it.
        let site = [self.execute(self.crash.site)];
        assert_eq!(self.find(self.end, Backward, &site), None);
        assert_eq!(self.find(last, Forward, &site).unwrap().moment, self.end);
        assert_eq!(self.find(last, Forward, &[self.execute("exit")]), None);
    }

    fn finds_the_nearest_of_several_probes(&mut self) {
        let probes = [
            self.write("count"),
            self.execute("idle"),
            self.write("pointer"),
        ];
        let hit = self.find(self.end, Backward, &probes).unwrap();
        assert_eq!(hit.probe, 2);
        self.assert_at(hit.moment, self.crash.after_pointer);
    }

    fn tells_equal_registers_apart(&mut self) {
        let idle = [self.execute("idle")];
        let second = self.find(self.end, Backward, &idle).unwrap().moment;
        let first = self.find(second, Backward, &idle).unwrap().moment;
        let registers = self.timeline.registers(first);
        assert_eq!(registers, self.timeline.registers(second));
        self.assert_order(first, second);
        for (moment, label) in [(second, "after_second_call"), (first, "after_first_call")] {
            let returns_to = word(self.timeline, moment, registers.sp());
            assert_eq!(returns_to, self.tiny.address(label));
        }
    }

    fn finds_the_input_being_read(&mut self) {
        let input = self.tiny.address("input");
        let second_byte = Probe::Write {
            address: input + 1,
            length: 1,
        };
        let hit = self.find(self.end, Backward, &[second_byte]).unwrap();
        let write = hit.kernel.unwrap();
        assert_eq!(write.range, input..input + 2);
        assert_eq!(write.input_offset, Some(0));
        self.assert_at(hit.moment, "after_read");
        let bytes = self.word(hit.moment, "input").to_le_bytes();
        assert_eq!(&bytes[..2], self.crash.input);
        self.assert_order(hit.moment, self.end);
    }

    fn write(&self, label: &str) -> Probe {
        Probe::Write {
            address: self.tiny.address(label),
            length: 8,
        }
    }

    fn execute(&self, label: &str) -> Probe {
        Probe::Execute(self.tiny.address(label))
    }

    fn find(&mut self, from: Moment, way: Direction, probes: &[Probe]) -> Option<Hit> {
        let found = self.timeline.search(from, way, probes, &|_, _, _| true);
        found.unwrap()
    }

    fn find_in_turn(
        &mut self,
        turn: u64,
        from: Moment,
        way: Direction,
        probes: &[Probe],
    ) -> Moment {
        let found = self
            .timeline
            .search(from, way, probes, &|_, _, now| now.general[RBX] == turn);
        found.unwrap().unwrap().moment
    }

    fn word(&mut self, at: Moment, label: &str) -> u64 {
        word(self.timeline, at, self.tiny.address(label))
    }

    #[track_caller]
    fn assert_at(&self, moment: Moment, label: &str) {
        let pc = self.timeline.registers(moment).pc;
        assert_eq!(pc, self.tiny.address(label), "expected to be at {label}");
    }

    #[track_caller]
    fn assert_order(&mut self, earlier: Moment, later: Moment) {
        assert!(self.timeline.precedes(earlier, later).unwrap());
        assert!(!self.timeline.precedes(later, earlier).unwrap());
        assert!(!self.timeline.precedes(later, later).unwrap());
    }
}
