//! Where a target's functions are, found in a run that is then thrown away.

use super::image::{self, Function, Image, Wanted};
use super::server::Server;
use crate::Error;
use crate::event::Family;
use crate::stand_ins::{self, REPORTERS};
use nix::sys::signal::{Signal, kill};
use rootward_runner::HARNESS;
use rootward_tracee::{Stop, Tracee, Traps};
use rootward_x86::RED_ZONE;

const MAIN: &str = "main";
const EXIT: &str = "exit";
const RAISE: &str = "raise";

/// A function that calls are counted at. It stays the same when the target is started again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub family: &'static Family,
    symbol: &'static str,
}

/// What a new process has still to do before it is the program's turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Program {
    /// Nothing: it was forked with its libraries in place.
    Loaded,
    Plain,
    Libfuzzer,
}

#[derive(Debug, Default)]
pub(super) struct Layout {
    /// Where a run has its libraries ready, unless it is born so.
    pub ready: Option<u64>,
    pub reporters: Vec<u64>,
    /// Where a run that goes well has finished with its input.
    pub ends: Vec<u64>,
    /// A persistent run ends by raising SIGSTOP.
    pub raise: Option<u64>,
    /// Whether the program has its own C library, and no names for it.
    pub is_anonymous: bool,
    sites: Vec<(Site, u64)>,
}

impl Layout {
    pub(super) fn survey(server: &mut Server, program: Program) -> Result<Self, Error> {
        let families = stand_ins::families();
        let counted = families.iter().flat_map(|family| family.symbols());
        let wanted = Wanted::new(counted.chain(REPORTERS).chain([MAIN, HARNESS, EXIT, RAISE]));

        let process = server.fork(&[])?;
        let mut layout = Self::default();
        if program != Program::Loaded {
            layout.ready = image::loaded(process.0, &wanted)
                .first()
                .and_then(|it| ready_point(it, program));
        }
        if let Some(ready) = layout.ready {
            run_to(server, process, ready)?;
        }
        let images = image::loaded(process.0, &wanted);
        layout.is_anonymous = images
            .first()
            .is_none_or(|it| it.is_static && !it.has_symbols);
        let address = |name| bound(&images, name).map(|function| function.address);
        layout.reporters = REPORTERS.into_iter().filter_map(address).collect();
        layout.ends.extend(address(EXIT));
        layout.raise = address(RAISE).filter(|_| server.is_persistent());
        if layout.ready.is_some() && layout.ready == address(HARNESS) {
            layout.ends.push(process.word(process.registers()?.rsp)?);
        }
        for family in families {
            for symbol in family.symbols().filter(|symbol| is_used(&images, symbol)) {
                let address = match bound(&images, symbol) {
                    Some(it) if it.is_resolver => call(process, it.address)?,
                    Some(it) => it.address,
                    None => continue,
                };
                if !layout
                    .sites
                    .iter()
                    .any(|(site, at)| site.family == family && *at == address)
                {
                    layout.sites.push((Site { family, symbol }, address));
                }
            }
        }

        kill(process.0, Signal::SIGKILL)?;
        loop {
            let (task, stop) = server.next_stop()?;
            if let Some(status) = Server::ending(process, (task, stop)) {
                server.finish(status, false);
                return Ok(layout);
            }
            task.pass(stop);
        }
    }

    pub(super) fn sites(&self) -> impl Iterator<Item = Site> {
        self.sites.iter().map(|(site, _)| *site)
    }

    pub(super) fn address(&self, site: Site) -> Option<u64> {
        self.sites
            .iter()
            .find(|(it, _)| *it == site)
            .map(|(_, address)| *address)
    }
}

/// A static program chooses its C library's functions between its entry and `main`. libFuzzer's own
/// start would drown its harness's calls.
fn ready_point(image: &Image, program: Program) -> Option<u64> {
    let find = |name| image.defined.get(name).map(|function| function.address);
    let harness = find(HARNESS).filter(|_| program == Program::Libfuzzer);
    harness.or(if image.is_static {
        find(MAIN)
    } else {
        Some(image.entry)
    })
}

/// The function that a name is bound to.
fn bound(images: &[Image], name: &str) -> Option<Function> {
    images
        .iter()
        .find_map(|image| image.defined.get(name))
        .copied()
}

/// Whether anything but the C library can call a function. If not, it needs no breakpoint.
fn is_used(images: &[Image], name: &str) -> bool {
    let mut callers = images.iter().filter(|image| !image.is_c_library);
    callers.any(|image| image.imported.contains(name))
        || images
            .first()
            .is_some_and(|program| program.defined.contains_key(name))
}

fn run_to(server: &mut Server, process: Tracee, address: u64) -> Result<(), Error> {
    let mut traps = Traps::default();
    traps.plant(process, address);
    process.go_on();
    loop {
        let (task, stop) = server.next_stop()?;
        if task == process && stop.is_death() {
            return Err(server.failure("ended while it was being loaded"));
        }
        match traps.clear_hit(task, stop) {
            Some(_) if task == process => return Ok(()),
            Some(_) => task.go_on(),
            None => task.pass(stop),
        }
    }
}

/// Calls a function of a stopped process, and gives its result. It returns to address 0.
fn call(process: Tracee, function: u64) -> Result<u64, Error> {
    let mut registers = process.registers()?;
    registers.rsp = (registers.rsp.wrapping_sub(RED_ZONE) & !15).wrapping_sub(8);
    registers.rip = function;
    process.write(registers.rsp, &[0; 8])?;
    process.set_registers(&registers)?;
    loop {
        process.go_on();
        let stop = process.wait()?;
        if stop.is_fault() || stop.is_death() || stop == Stop::Exiting {
            break;
        }
    }
    match process.registers() {
        Ok(after) if after.rip == 0 => Ok(after.rax),
        _ => Err(Error::NotReady(
            "crashed while it chose its C library's functions".into(),
        )),
    }
}
