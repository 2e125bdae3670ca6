//! Targets, as the command lines that would set them up.

use super::note;
use super::page::{Page, headings, plain};
use super::words::{self, count};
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

pub fn saved(verb: &str, target: &Target) -> Page {
    let mut page = Page::default();
    page.line(format_args!("{verb} {}: {}", target.name, spell(target)));
    page
}

pub fn removed(name: &TargetName, totals: Totals) -> Page {
    let (bugs, crashes) = (count(totals.bugs, "bug"), count(totals.crashes, "crash"));
    let mut page = Page::default();
    page.line(format_args!("removed {name}, with {bugs} and {crashes}"));
    page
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
    let size = |bytes| OsString::from(words::size(bytes));
    let pair = |left: &OsStr, right: &OsStr| [left, right].join(OsStr::new("="));
    let paths =
        |flag, paths: &[OsText]| Vec::from_iter(paths.iter().map(|it| (flag, it.0.clone())));
    let single = [
        ("--timeout", options.timeout_ms.map(seconds)),
        ("--budget", options.budget_ms.map(seconds)),
        ("--memory", options.memory.map(size)),
        ("--disk", options.disk.map(size)),
        (
            "--processes",
            options.processes.map(|it| it.to_string().into()),
        ),
        (
            "--address-space",
            options.address_space.filter(|bytes| *bytes > 0).map(size),
        ),
        ("--cwd", options.cwd.as_ref().map(|cwd| cwd.0.clone())),
        ("--suffix", options.suffix.as_ref().map(Into::into)),
        (
            "--input-name",
            options.input_name.as_ref().map(|it| it.0.clone()),
        ),
    ];
    (single
        .into_iter()
        .filter_map(|(flag, value)| Some((flag, value?))))
    .chain(
        options
            .env
            .iter()
            .map(|(name, value)| ("--env", pair(&name.0, &value.0))),
    )
    .chain(
        options
            .source_maps
            .iter()
            .map(|map| ("--source-map", pair(&map.from.0, &map.to.0))),
    )
    .chain(
        options
            .ignore
            .iter()
            .map(|pattern| ("--ignore", pattern.into())),
    )
    .chain(paths("--allow-read", &options.allow_read))
    .chain(paths("--allow-write", &options.allow_write))
    .flat_map(|(flag, value)| [flag.into(), value])
    .chain(options.allow_network.then(|| "--allow-network".into()))
    .chain(options.no_sandbox.then(|| "--no-sandbox".into()))
    .collect()
}
