//! Completions, man pages and the systemd units.

use crate::workdir::{Workdir, assert_has};
use std::fs;

#[test]
fn bash_completes_commands_and_options_but_not_hidden_ones() {
    let work = Workdir::empty();
    work.write("rootward.bash", work.run("completions bash").ok());
    let complete = |before: &str, word: &str| {
        let script = format!(
            ". ./rootward.bash; COMP_WORDS=(rootward {before} {word}); \
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _rootward rootward {word} {before}; \
             echo ${{COMPREPLY[*]}}"
        );
        work.shell(&format!("bash -c '{script}'")).ok().to_owned()
    };
    assert_eq!(complete("", "wor"), "worker\n");
    assert_eq!(complete("worker", "--cache"), "--cache --cache-size\n");
    assert_eq!(complete("bugs", "--sto"), "--store\n");
    for shell in ["zsh", "fish"] {
        assert_has(work.run(&format!("completions {shell}")).ok(), "nats-creds");
    }
}

#[test]
fn each_command_that_the_man_page_names_has_a_page() {
    let work = Workdir::empty();
    assert_eq!(work.run("man man1").ok(), "");
    let first = work.run("man").ok().replace("\\-", "-");
    let named: Vec<_> = first
        .lines()
        .filter_map(|it| it.strip_suffix("(1)"))
        .collect();
    assert!(named.contains(&"rootward-triage") && !named.contains(&"rootward-serve-worker"));
    for name in named {
        let page = fs::read_to_string(work.path(format!("man1/{name}.1"))).unwrap();
        assert_has(&page, ".SH SYNOPSIS");
    }
    work.run("man man1/rootward.1")
        .refused(1, "cannot write in");
}

#[test]
fn the_units_give_commands_and_options_that_exist() {
    let work = Workdir::empty();
    for unit in [
        include_str!("../../packaging/systemd/rootward.service"),
        include_str!("../../packaging/systemd/rootward-worker.service"),
    ] {
        let mut lines = unit.lines();
        let line = lines.find_map(|it| it.strip_prefix("ExecStart=/usr/local/bin/rootward"));
        // Words are read in order, so a wrong one is refused before `--help` is seen.
        work.run(&line.unwrap().replace("$ROOTWARD_OPTIONS", "--help"))
            .ok();
    }
}
