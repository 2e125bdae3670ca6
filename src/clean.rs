//! From `--clean` to inputs.

use crate::failure::Failure;
use crate::terminal;
use rootward_fuzzer_bridge::{collect, corpus};
use rootward_report::count;
use rootward_service::{Clean, shell};
use std::path::PathBuf;

/// Reads the folders that the user named. Each must hold an input that can be used.
pub fn read(folders: &[PathBuf]) -> Result<Clean, Failure> {
    let mut clean = Clean::default();
    for folder in folders {
        // Of a fuzzer's output folder, `collect` would give the crashes.
        let files = match corpus(std::slice::from_ref(folder)) {
            queue if queue.is_empty() => collect(folder)?.inputs,
            queue => queue,
        };
        let name = shell::quote(folder);
        let refused = Vec::from_iter(files.iter().filter_map(|file| {
            let reason = clean.read(file).err()?;
            Some(format!("{}: {reason}", shell::quote(file)))
        }));
        match refused.first() {
            None if files.is_empty() => {
                return Err(Failure::wrong_call(format!(
                    "{name} holds no inputs; give --clean a folder of inputs that pass, such as \
                     the fuzzer's corpus"
                )));
            }
            None => {}
            Some(first) if refused.len() == files.len() => {
                return Err(Failure::wrong_call(format!(
                    "no input in {name} can be used as a clean one; {first}"
                )));
            }
            Some(first) => terminal::warning(format!(
                "left out {} of {name}, such as {first}",
                count(refused.len() as u64, "clean input")
            )),
        }
    }
    if clean.is_sample() {
        let kept = clean.count();
        terminal::note(format!(
            "{kept} of the clean inputs are used, chosen by their content"
        ));
    }
    Ok(clean)
}
