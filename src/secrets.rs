//! Keeps secrets out of `/proc/PID/cmdline`, which every process can read, a sandboxed one too.

use procfs::process::Process;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

const OPTIONS: [&[u8]; 4] = [b"--env", b"--nats", b"--token", b"--webhook"];

/// Overwrites the values of secret options. Call it once the command line has been parsed.
pub fn blank_arguments() {
    let blank = || {
        let shown = fs::read("/proc/self/cmdline")?;
        let hidden = blanked(&shown);
        if hidden == shown {
            return Ok(());
        }
        let stat = Process::myself().and_then(|it| it.stat());
        let start = stat.map_err(io::Error::other)?.arg_start;
        let start = start.ok_or(io::ErrorKind::InvalidData)?;
        File::options()
            .write(true)
            .open("/proc/self/mem")?
            .write_all_at(&hidden, start)
    };
    if let Err(error) = blank() {
        crate::terminal::warning(format_args!(
            "cannot hide the command line from targets ({error}); give secrets in the environment"
        ));
    }
}

fn blanked(line: &[u8]) -> Vec<u8> {
    let mut line = line.to_vec();
    let mut is_value = false;
    for word in line
        .split_mut(|byte| *byte == 0)
        .take_while(|word| **word != *b"--")
    {
        let mut parts = word.splitn_mut(2, |byte| *byte == b'=');
        let is_option = parts.next().is_some_and(|name| OPTIONS.contains(&&*name));
        let attached = parts
            .next()
            .filter(|_| is_option)
            .map(|value| value.fill(b'*'));
        if is_value {
            word.fill(b'*');
        }
        is_value = is_option && attached.is_none();
    }
    line
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_spellings_are_blanked_but_not_a_targets_arguments() {
        assert_eq!(
            super::blanked(b"x\0--token\0a=b\0--webhook=c=d\0e\0--\0--token\0f\0"),
            b"x\0--token\0***\0--webhook=***\0e\0--\0--token\0f\0"
        );
    }
}
