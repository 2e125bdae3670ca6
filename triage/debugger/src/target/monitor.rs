//! The `monitor` commands.
//!
//! gdb would not notice that such a command had moved the program. So it only says where the next
//! request leads, and a gdb that Rootward started is then made to send one.

use super::{Debuggee, Jump};
use crate::{Guide, Waypoint};
use gdbstub::target::ext::monitor_cmd::{ConsoleOutput, MonitorCmd};
use std::convert::Infallible;
use std::fs;

const HELP: &str = "\
monitor cause    go to the root cause, just before it happens
monitor crash    go back to the crash
monitor start    go to the start of the run
monitor steps    list the chain from the cause to the crash
monitor step N   go to one of those steps
monitor output   show what the program printed
";

/// gdb takes a packet of this much text whatever its buffer's size.
const PIECE_BYTES: usize = 150;

impl MonitorCmd for Debuggee<'_> {
    fn handle_monitor_cmd(
        &mut self,
        command: &[u8],
        mut out: ConsoleOutput<'_>,
    ) -> Result<(), Infallible> {
        let (jump, mut text) = obey(&String::from_utf8_lossy(command), self);
        let commands = if jump.is_some() { "stepi\n" } else { "" };
        let follows = (self.follow_up).is_some_and(|path| fs::write(path, commands).is_ok());
        if jump.is_some() && !follows {
            text.push_str("The next step or continue stops there.\n");
        }
        self.jump = jump.or(self.jump);
        for piece in text.as_bytes().chunks(PIECE_BYTES) {
            out.write_raw(piece);
            out.flush();
        }
        Ok(())
    }
}

/// Where a command leads, and what it prints.
fn obey(command: &str, debuggee: &Debuggee<'_>) -> (Option<Jump>, String) {
    let guide = debuggee.guide;
    match command.split_whitespace().collect::<Vec<_>>()[..] {
        ["cause"] => match guide.cause {
            Some(index) => go_to(&guide.steps[index]),
            None => (None, "The cause of this crash was not traced.\n".into()),
        },
        ["crash"] => (Some(Jump::To(guide.crash)), String::new()),
        ["start"] => (Some(Jump::Start), String::new()),
        ["steps"] => (None, list(guide)),
        ["step", number] => {
            let index = number
                .parse::<usize>()
                .ok()
                .and_then(|it| it.checked_sub(1));
            let step = index.and_then(|index| guide.steps.get(index));
            step.map_or_else(|| (None, format!("The steps are:\n{}", list(guide))), go_to)
        }
        ["output"] => (None, printable(debuggee.playhead.recording().output())),
        [] | ["help"] => (None, HELP.into()),
        _ => (None, format!("The commands are:\n{HELP}")),
    }
}

fn go_to(step: &Waypoint) -> (Option<Jump>, String) {
    let remark = match step.moment {
        Some(_) => "",
        None => "That is no one moment of the run, so the program stays where it is.\n",
    };
    (step.moment.map(Jump::To), format!("{}{remark}", step.text))
}

fn list(guide: &Guide) -> String {
    let line = |(index, step): (usize, &Waypoint)| {
        let label = if guide.cause == Some(index) {
            "cause: "
        } else {
            ""
        };
        format!("{:>2}. {label}{}", index + 1, step.text)
    };
    guide.steps.iter().enumerate().map(line).collect()
}

/// What a target prints must not act on the terminal.
fn printable(output: &str) -> String {
    let show = |c: char| match c.is_control() && c != '\t' {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    if output.is_empty() {
        return "It printed nothing.\n".into();
    }
    let line = |line: &str| line.chars().map(show).collect::<String>() + "\n";
    output.lines().map(line).collect()
}
