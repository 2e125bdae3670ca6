//! Reads what broke from the last steps, and hands it to the module for that kind of fault.

use crate::object::{BadAccess, Target};
use crate::provenance::{Provenance, Root};
use crate::suspect::{Fault, Suspect};
use crate::{Case, weights};
use rootward_finding::{Access, Fact, Kind, Storage};
use rootward_slice::{Ending, Frame, Operation, Origin, Reg, Role, Time, Touch, Use};
use rootward_timeline::End;

/// A fault, and who may be to blame.
pub(crate) type Accusation = (Fault, Vec<Suspect>);

impl Case<'_> {
    pub fn accuse(&self) -> Option<Accusation> {
        let (last, ending) = self.slice.end();
        let call = self.library_frame(last);
        let role = call.and_then(|it| it.routine).map(|it| it.role);
        let is_memory_fault = matches!(
            self.slice.signal(),
            End::Signal {
                number: libc::SIGSEGV | libc::SIGBUS,
                ..
            }
        );
        let is_about_memory = match ending {
            Ending::Report if self.symptom.kind == Kind::UndefinedBehavior => false,
            // ASan reports a copy as overlapping before it looks at the bounds.
            Ending::Report => {
                self.symptom.kind.is_about_memory()
                    || !call.is_some_and(|it| self.stays_within(&it))
            }
            Ending::Fault => is_memory_fault,
            _ => self.symptom.kind == Kind::OutOfBounds,
        };
        let (seeds, (mut fault, mut suspects)) = match (ending, call) {
            (Ending::BadJump(_), _) => self.bad_jump(last)?,
            (_, Some(call)) if role.is_some_and(Role::manages_heap) => {
                self.in_allocator(&call, last)?
            }
            (Ending::Fault, _) if self.slice.divisor(last).is_some() && !is_memory_fault => {
                self.division(last)?
            }
            _ if is_about_memory => {
                let access = self.failed_access(last, ending, call)?;
                let terms = access.terms.iter().map(|it| it.0);
                let seeds = terms.chain(access.length).collect();
                (seeds, self.bad_access(&self.first_overrun(access))?)
            }
            _ => self.failed_check(last)?,
        };
        if let Some((earlier, theirs)) = self.earlier_fault(&seeds, &fault) {
            for suspect in &mut suspects {
                suspect.weight = suspect.weight.min(weights::USUAL) / weights::EARLIER_FAULT;
                (suspect.is_proven, suspect.kind) = (false, None);
            }
            suspects.extend(theirs);
            fault = Fault {
                access: earlier.access.max(fault.access),
                events: earlier.events.into_iter().chain(fault.events).collect(),
                crash: fault.crash,
                ..earlier
            };
        }
        // What comes after a stray access did not lead to it.
        let is_stray = |it: &&(Time, Fact)| matches!(it.1, Fact::BadAccess { .. });
        let first = fault
            .events
            .iter()
            .find(is_stray)
            .map_or(fault.crash, |it| it.0);
        suspects.extend(self.ignored_failures(first, &suspects));
        suspects.extend(self.early_exit(first));
        // The answer can always be as good as the stack's.
        let stack = self.stack(fault.crash);
        let callees = std::iter::once(None).chain(stack.iter().map(Some));
        let callers = stack.iter().zip(callees);
        let callers =
            callers.filter(|(spot, callee)| callee.is_none() || spot.place.line.is_some());
        suspects.extend(callers.take(3).zip(1_u8..).map(|((spot, callee), depth)| {
            let fact = callee.map_or(Fact::Shows(self.symptom.kind), |it| Fact::FailsIn {
                function: it.name(),
            });
            Suspect::new(spot.clone(), fact, weights::REMOTE / f32::from(depth))
        }));
        Some((fault, suspects))
    }

    /// The call by which the user's code entered the library that a step is in, or the routine within it.
    fn library_frame(&self, at: Time) -> Option<Frame> {
        let slice = self.slice;
        let frames = slice.calls_around(at);
        let mut foreign = Vec::new();
        let mut pc = slice.pc(at);
        for frame in frames.take_while(|it| it.call.is_some()) {
            if !slice.user_places(pc).is_empty() {
                break;
            }
            foreign.push(frame);
            pc = frame.call_pc;
        }
        // A panic frees and copies as it goes, and a routine that was only on the way says nothing.
        let is_telling = |it: &&Frame| {
            it.routine.is_some_and(|it| {
                !matches!(it.role, Role::Die | Role::Raise) && !it.role.is_report()
            })
        };
        foreign.iter().rfind(is_telling).or(foreign.last()).copied()
    }

    fn failed_access(&self, last: Time, ending: Ending, call: Option<Frame>) -> Option<BadAccess> {
        match (ending, call) {
            (Ending::Report, None) => {
                // The reports of many accesses share one call, so the check before it says where.
                let check = self.slice.branch_before(last);
                let pointer = self.slice.register(last, Reg::ARGUMENTS[0]);
                let (access, address) = self.symptom.access?;
                let length = self.symptom.length.unwrap_or(1);
                let access = BadAccess::through(check.unwrap_or(last), pointer, access, length);
                Some(BadAccess { address, ..access })
            }
            (Ending::Fault, call) if call.is_none_or(|it| it.routine.is_none()) => {
                self.faulting_instruction(last)
            }
            (_, call) => self.access_by_call(&call?),
        }
    }

    /// Whether a library's routine is known to keep to the object that it was given.
    fn stays_within(&self, call: &Frame) -> bool {
        self.access_by_call(call).is_some_and(|access| {
            let target = self.target(&access, &self.provenance(&access.terms));
            target.is_some_and(|it| !it.is_gone && it.holds(&access.range))
        })
    }

    fn faulting_instruction(&self, at: Time) -> Option<BadAccess> {
        let End::Signal { address: told, .. } = self.slice.signal() else {
            return None;
        };
        let both = [(false, Access::Read), (true, Access::Write)].into_iter();
        let both = both
            .filter_map(|(is_write, access)| Some((self.slice.accessed(at, is_write)?, access)));
        // The kernel is not told the address of a fault on a pointer that is not canonical.
        let badness = |address: u64| {
            if told == 0 && address >> 47 != 0 {
                0
            } else {
                address.abs_diff(told)
            }
        };
        let ((memory, size), access) = both
            .rev()
            .min_by_key(|((it, _), _)| it.address().map(badness))?;
        let (start, terms) = (memory.address()?, self.slice.address_terms(&memory));
        if let Some(pointer) = self.shadowed(&terms) {
            return Some(BadAccess::through(at, pointer, Access::Read, 1));
        }
        let length = self.slice.repetitions(at);
        let bytes = length
            .and_then(|it| it.value)
            .unwrap_or(1)
            .saturating_mul(size.into());
        let range = start..start.saturating_add(bytes);
        let address = if range.contains(&told) { told } else { start };
        Some(BadAccess {
            at,
            access,
            address,
            range,
            terms,
            memory: Some(memory),
            length,
            routine: None,
        })
    }

    /// Under ASan a wild pointer faults earlier, when its shadow is looked up.
    fn shadowed(&self, terms: &[(Use, i64)]) -> Option<Use> {
        let terms = self.slice.has_shadow().then_some(terms)?;
        let mut pending = Vec::from_iter(terms.iter().map(|it| it.0));
        let is_offset = |it: &Use| it.value.is_some_and(|it| self.slice.is_shadow_offset(it));
        let mut has_offset = false;
        for _ in 0..16 {
            let used = pending.pop()?;
            if is_offset(&used) {
                has_offset = true;
                continue;
            }
            match self.node(used).origin {
                Origin::Computed(Operation::Divide, operands)
                    if has_offset || pending.iter().any(is_offset) =>
                {
                    return operands.first().copied();
                }
                origin @ (Origin::Copy(_) | Origin::Sum(_)) => pending.extend(origin.sources()),
                _ => {}
            }
        }
        None
    }

    /// The argument through which a library call went wrong.
    fn access_by_call(&self, frame: &Frame) -> Option<BadAccess> {
        let (at, routine) = (frame.call?, frame.routine);
        let argument = |reg| self.slice.register(at, reg);
        let length = routine.and_then(|it| it.length).map(argument);
        let pointers = match routine {
            Some(routine) => {
                let second = routine.second.filter(|_| routine.role != Role::Fill);
                Vec::from_iter(routine.first.into_iter().chain(second))
            }
            None => Reg::ARGUMENTS.into(),
        };
        let of = |reg: Reg| {
            let is_write = routine.is_some_and(|it| it.role.writes() && it.first == Some(reg));
            let access = match (routine, self.symptom.access) {
                (None, Some((access, _))) => access,
                _ if is_write => Access::Write,
                _ => Access::Read,
            };
            let is_counted = routine.is_some_and(|it| matches!(it.role, Role::Copy | Role::Fill));
            let bytes = length
                .and_then(|it| it.value)
                .filter(|_| is_counted)
                .or(self.symptom.length);
            let access = BadAccess::through(at, argument(reg), access, bytes.unwrap_or(1));
            BadAccess {
                length,
                routine: routine.map(|it| it.name),
                ..access
            }
        };
        let all = Vec::from_iter(pointers.into_iter().map(of));
        let leaves = |it: &&BadAccess| {
            self.target(it, &self.provenance(&it.terms))
                .is_none_or(|target| !target.holds(&it.range) || target.is_gone)
        };
        match self.symptom.access {
            Some((access, address)) => {
                // A copy that runs backwards faults at the far end of its length.
                let distance = |it: &&BadAccess| {
                    (
                        it.access != access,
                        !it.range.contains(&address),
                        address.abs_diff(it.range.start),
                    )
                };
                let nearest = all.iter().min_by_key(distance)?;
                Some(BadAccess {
                    address,
                    ..nearest.clone()
                })
            }
            None => all.iter().find(leaves).or(all.first()).cloned(),
        }
    }

    /// What a step that did not fail read or wrote.
    pub fn access_of(&self, touch: &Touch) -> Option<BadAccess> {
        let (at, range, is_write) = (touch.at, touch.range.clone(), touch.is_write);
        let call = self.slice.library_call(at);
        let memory = match &call {
            Some(_) => self.slice.memory(at, range.start, 1),
            None => self.slice.accessed(at, is_write)?.0,
        };
        let length = call
            .as_ref()
            .and_then(|it| it.routine.length)
            .map(|it| self.slice.register(at, it));
        Some(BadAccess {
            at,
            access: if is_write {
                Access::Write
            } else {
                Access::Read
            },
            address: range.start,
            range,
            terms: self.slice.address_terms(&memory),
            memory: Some(memory),
            length: length.or_else(|| self.slice.repetitions(at)),
            routine: call.map(|it| it.routine.name),
        })
    }

    fn bad_jump(&self, at: Time) -> Option<(Vec<Use>, Accusation)> {
        let (_, Ending::BadJump(address)) = self.slice.end() else {
            return None;
        };
        let target = Use {
            value: Some(address),
            ..self.slice.jump_target(at)?
        };
        if self.slice.is_return(at) {
            let fault = Fault {
                access: Some(Access::Execute),
                ..Fault::new(Kind::StackSmash, at, Fact::DamageFound)
            };
            return Some((vec![target], (fault, Vec::new())));
        }
        Some((
            vec![target],
            self.bad_access(&BadAccess::through(at, target, Access::Execute, 1))?,
        ))
    }

    /// A bad access: was its pointer never valid, stale, or moved out of bounds?
    pub fn bad_access(&self, access: &BadAccess) -> Option<Accusation> {
        let pointer = self.provenance(&access.terms);
        let target = self.target(access, &pointer);
        match target {
            Some(pooled) if pooled.storage == Storage::Pool => {
                self.judge_pooled(access, pointer, pooled)
            }
            _ => self.judge(access, &pointer, target),
        }
    }

    pub fn judge(
        &self,
        access: &BadAccess,
        pointer: &Provenance,
        target: Option<Target>,
    ) -> Option<Accusation> {
        let is_out_of_scope = self.is_reported(access) && self.symptom.kind == Kind::UseAfterScope;
        let is_number = matches!(pointer.root, Root::Number) || access.access == Access::Execute;
        let is_moved = access.length.is_some() || pointer.has_moved();
        let target = target.map(|it| Target {
            is_gone: it.is_gone || is_out_of_scope,
            ..it
        });
        let fact = Fact::BadAccess {
            access: access.access,
            address: match &target {
                Some(it)
                    if it.range.contains(&access.address)
                        && !it.is_gone
                        && access.range.end > it.range.end =>
                {
                    it.range.end
                }
                _ => access.address,
            },
            length: Some(access.range.end - access.range.start).filter(|_| {
                access.memory.is_some() || access.length.is_some() || self.symptom.length.is_some()
            }),
            object: target
                .as_ref()
                .filter(|_| !is_number)
                .and_then(|it| it.fact()),
            function: access.routine.map(str::to_owned),
        };
        let (kind, suspects) = match &target {
            Some(target) if target.is_gone => self.stale(access, pointer, target, &fact)?,
            _ if is_number
                || !(is_moved || target.as_ref().is_some_and(|it| !it.holds(&access.range))) =>
            {
                self.invalid(access, pointer, &fact)
            }
            _ => (
                Kind::OutOfBounds,
                self.out_of_bounds(access, pointer, target.as_ref(), &fact),
            ),
        };
        let fault = Fault {
            access: Some(access.access),
            target,
            ..Fault::new(kind, access.at, fact)
        };
        Some((fault, suspects))
    }
}
