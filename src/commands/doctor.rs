use super::demo;
use crate::engine::{self, Choice};
use crate::failure::Failure;
use crate::options::StoreOption;
use crate::terminal::checks::{self, Check};
use nix::unistd::{AccessFlags, access};
use rootward_hpc::{Catalogue, Source};
use rootward_rr::Rr;
use rootward_service::{FORMAT_VERSION, Service};
use std::error::Error;
use std::path::{self, Path};

pub fn run(store: &StoreOption) -> Result<(), Failure> {
    let machine = rootward_native::capabilities();
    let engine = engine::choose_on(Choice::Auto, &machine)?.engine;
    let rr = Rr::with_any_counters().map(engine::describe);
    let has_perf = machine.perf_breakpoints.is_ok();
    let says = |probe: Result<(), String>, text: &str| probe.map(|()| text.to_owned());
    let compiler = demo::compiler().map(|compiler| compiler.path().display().to_string());
    let perf = says(machine.perf_breakpoints, "watchpoints run at full speed");
    let registers = says(
        machine.debug_registers,
        "watchpoints also work without perf events",
    );
    let sandbox = says(
        rootward_runner::check_sandbox(),
        "Landlock and seccomp confine every run",
    );
    let layout = says(machine.fixed_layout, "ASLR can be turned off");
    let events = Catalogue::for_machine();
    let health = store_health(&store.path()).map_err(|error| error.to_string());
    let all = [
        Check::new("ptrace", true, says(machine.ptrace, "runs can be recorded")),
        Check::new("perf events", false, perf),
        Check::new("debug registers", !has_perf, registers),
        Check::new("fixed layout", false, layout),
        Check::new("rr", false, rr.map_err(ToString::to_string)),
        Check::new("sandbox", false, sandbox),
        Check::new("hardware events", false, countable(&events, true)),
        Check::new("stand-in events", false, countable(&events, false)),
        Check::new("scratch space", true, scratch_space()),
        Check::new("store", true, health),
        Check::new("C compiler", false, compiler.map_err(Into::into)),
    ];
    checks::page(&all, &engine).print()?;
    let has_failed = |check: &&Check| check.is_required && check.result.is_err();
    match all.iter().find(has_failed) {
        Some(check) => Err(Failure::new(format!(
            "triage cannot work in full until `{}` is mended",
            check.name
        ))),
        None => Ok(()),
    }
}

/// How many of the hardware's events can be counted, or else of the stand-ins.
fn countable(events: &Catalogue, hardware: bool) -> Result<String, String> {
    let is_meant = |source: Source| (source == Source::Hardware) == hardware;
    let able = events.countable.iter().filter(|it| is_meant(it.source));
    let able = able.count();
    let lacking = events.lacking.iter().filter(|it| is_meant(it.event.source));
    let summary = format!(
        "{able} of {} can be counted",
        able + lacking.clone().count()
    );
    match lacking.map(|it| &it.reason).next_back() {
        Some(reason) => Err(format!("{summary}: {reason}")),
        None => Ok(summary),
    }
}

fn scratch_space() -> Result<String, String> {
    let folder = std::env::temp_dir();
    let name = folder.display();
    match tempfile::tempdir_in(&folder) {
        Ok(_) => Ok(format!("{name} is writable")),
        Err(error) => Err(format!(
            "cannot write in {name} ({}); set TMPDIR",
            error.kind()
        )),
    }
}

/// Makes no store where there is none.
fn store_health(path: &Path) -> Result<String, Box<dyn Error>> {
    let name = path.display();
    if let Some(service) = Service::open_if_present(path)? {
        service.all_targets()?;
        let losses = service.upkeep().losses()?;
        if !losses.is_empty() {
            return Err(format!("{name} has lost records; run `rootward check`").into());
        }
        return Ok(format!("{name} opens, and has format {FORMAT_VERSION}"));
    }
    let absolute = path::absolute(path)?;
    let nearest = absolute.ancestors().find(|folder| folder.exists());
    match nearest.is_some_and(|folder| access(folder, AccessFlags::W_OK).is_ok()) {
        true => Ok(format!("{name} will be made on first use")),
        false => Err(format!("{name} cannot be made; name another place with --store").into()),
    }
}
