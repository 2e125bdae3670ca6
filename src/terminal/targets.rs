//! Targets, as the command lines that would set them up.

use super::page::{Page, headings, plain};
use super::words::{self, count};
use super::{note, print_line};
use crate::failure::Failure;
use rootward_service::{Command, OsText, RunOptions, Target, TargetName, Totals, shell};
use std::ffi::{OsStr, OsString};

pub fn table(targets: &[(Target, Totals)]) -> Page {
    let mut rows = vec![headings(&["TARGET", "BUGS", "CRASHES", "RUNS AS"])];
    for (target, totals) in targets {
        rows.push(vec![
            plain(&target.name),
            plain(format_args!("{:>4}", totals.bugs)),
            plain(format_args!("{:>7}", totals.crashes)),
            plain(spell(target)),
        ]);
    }
    let mut page = Page::default();
    page.table("", &rows);
    page
}

pub fn saved(verb: &str, target: &Target) -> Result<(), Failure> {
    print_line(format_args!("{verb} {}: {}", target.name, spell(target)))
}

pub fn removed(name: &TargetName, totals: Totals) -> Result<(), Failure> {
    let (bugs, crashes) = (count(totals.bugs, "bug"), count(totals.crashes, "crash"));
    print_line(format_args!("removed {name}, with {bugs} and {crashes}"))
}

pub fn taken_from_fuzzer(command: &Command, options: &RunOptions) {
    let args = command.args.iter().map(OsString::as_os_str);
    let line = command_line(flags(options), command.program.path().as_os_str(), args);
    note(format!("running as the fuzzer did: {line}"));
}

/// Says what a target has from the files beside its build.
pub fn taken_from_build(target: &Target) {
    let (settings, options) = (&target.setup.build.fuzzing.settings, &target.setup.options);
    let Some(origin) = &settings.origin else {
        return;
    };
    let origin = shell::quote(words::near(origin.path()));
    let limits = RunOptions {
        timeout_ms: settings.timeout_ms.filter(|_| options.timeout_ms.is_none()),
        memory: settings.memory.filter(|_| options.memory.is_none()),
        ..RunOptions::default()
    };
    let mut taken = flags(&limits);
    let own = settings
        .flags
        .iter()
        .filter(|(name, _)| *name != "rss_limit_mb");
    taken.extend(own.map(|(name, value)| format!("-{name}={value}").into()));
    taken.extend((settings.sanitizers.iter()).map(|(name, list)| format!("{name}={list}").into()));
    if !taken.is_empty() {
        note(format!(
            "took from {origin} and OSS-Fuzz's defaults: {}",
            shell::join(taken)
        ));
    }
    if !settings.left_out.is_empty() {
        note(format!(
            "left out of {origin}: {}",
            settings.left_out.join(", ")
        ));
    }
    for map in (options.source_maps.iter()).filter(|it| it.from.path().starts_with("/src")) {
        note(format!(
            "reading the source of {} from {}",
            map.from, map.to
        ));
    }
}

fn spell(target: &Target) -> String {
    let setup = &target.setup;
    let mut words = Vec::new();
    if let Some(asan) = &setup.asan {
        words.extend(["--asan".into(), asan.program.path.0.clone()]);
    }
    words.extend(flags(&setup.options));
    let args = setup.args.iter().map(|arg| &*arg.0);
    let line = command_line(words, &setup.build.program.path.0, args);
    match setup.options.clean {
        Some(clean) => format!("{line}  # with {}", count(clean.count, "clean input")),
        None => line,
    }
}

fn command_line<'a>(
    mut words: Vec<OsString>,
    program: &'a OsStr,
    args: impl Iterator<Item = &'a OsStr>,
) -> String {
    if !words.is_empty() {
        words.push("--".into());
    }
    words.extend([program].into_iter().chain(args).map(Into::into));
    shell::join(words)
}

fn flags(options: &RunOptions) -> Vec<OsString> {
    let seconds = |ms: u64| OsString::from((ms as f64 / 1e3).to_string());
    let size = |bytes: u64| OsString::from(words::size(bytes));
    let number = |number: u64| OsString::from(number.to_string());
    let pair = |left: &OsText, right: &OsText| [&*left.0, &*right.0].join(OsStr::new("="));

    let mut flags: Vec<OsString> = Vec::new();
    let mut add = |flag: &str, value: Option<OsString>| {
        flags.extend(value.into_iter().flat_map(|value| [flag.into(), value]));
    };
    add("--timeout", options.timeout_ms.map(seconds));
    add("--budget", options.budget_ms.map(seconds));
    add("--memory", options.memory.map(size));
    add("--disk", options.disk.map(size));
    add("--processes", options.processes.map(number));
    let address_space = options.address_space.filter(|bytes| *bytes > 0);
    add("--address-space", address_space.map(size));
    add("--cwd", options.cwd.clone().map(|it| it.0));
    add("--suffix", options.suffix.clone().map(OsString::from));
    add("--input-name", options.input_name.clone().map(|it| it.0));
    for (name, value) in &options.env {
        add("--env", Some(pair(name, value)));
    }
    for map in &options.source_maps {
        add("--source-map", Some(pair(&map.from, &map.to)));
    }
    for pattern in &options.ignore {
        add("--ignore", Some(pattern.into()));
    }
    for path in &options.allow_read {
        add("--allow-read", Some(path.0.clone()));
    }
    for path in &options.allow_write {
        add("--allow-write", Some(path.0.clone()));
    }
    flags.extend(options.allow_network.then(|| "--allow-network".into()));
    flags.extend(options.no_sandbox.then(|| "--no-sandbox".into()));
    flags
}
