//! The `monitor` commands.
//!
//! gdb would not notice that such a command had moved the program. So it only says where the next
//! request leads, and a gdb that Rootward started is then made to send one.

use super::{Debuggee, Jump};
use gdbstub::target::ext::monitor_cmd::{ConsoleOutput, MonitorCmd};
use std::convert::Infallible;
use std::fs;

const HELP: &str = "\
monitor cause    go to the root cause, just before it happens
monitor crash    go back to the crash
monitor start    go to the start of the run
monitor steps    list the chain from the cause to the crash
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
        let guide = self.guide;
        let (jump, mut text) = match (command.trim_ascii(), &guide.cause) {
            (b"cause", Ok(cause)) => (Some(Jump::To(*cause)), guide.summary.clone()),
            (b"cause", Err(why)) => (None, format!("The cause cannot be gone to: {why}.\n")),
            (b"crash", _) => (Some(Jump::To(guide.crash)), String::new()),
            (b"start", _) => (Some(Jump::Start), String::new()),
            (b"steps", _) => (None, guide.steps.clone()),
            (b"output", _) => (None, printable(self.playhead.recording().output())),
            (b"help" | b"", _) => (None, HELP.to_owned()),
            _ => (
                None,
                format!("There is no such command. These are all:\n{HELP}"),
            ),
        };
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

/// What a target prints must not act on the terminal.
fn printable(output: &str) -> String {
    let show = |c: char| match c.is_control() && c != '\t' {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    let line = |line: &str| line.chars().map(show).collect::<String>() + "\n";
    output.lines().map(line).collect()
}
