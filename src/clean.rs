//! From `--clean`, or the seeds that come with a build, to clean inputs.

use crate::failure::Failure;
use crate::terminal;
use rootward_fuzzer_bridge::archive::{self, Limits};
use rootward_fuzzer_bridge::{collect, corpus};
use rootward_report::count;
use rootward_service::{Clean, Service, Target, shell};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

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

/// Gives a target that has no other clean inputs those of OSS-Fuzz's `NAME_seed_corpus.zip`.
pub fn offer_seeds(service: &Service, target: &Target) -> Result<(), Failure> {
    let mut path = target.setup.build.program.path.0.clone();
    path.push("_seed_corpus.zip");
    let path = Path::new(&path);
    if target.setup.options.clean.is_some() || !path.is_file() {
        return Ok(());
    }
    let name = shell::quote(terminal::near(path));
    match read_seeds(path) {
        Ok(seeds) if service.intake().offer_seeds(&target.name, &seeds)? => {
            let seeds = count(seeds.count() as u64, "clean input");
            terminal::note(format!("took {seeds} from {name}"));
        }
        Ok(_) => {}
        Err(why) => terminal::warning(format!("left out {name}: {why}")),
    }
    Ok(())
}

fn read_seeds(path: &Path) -> Result<Clean, archive::Error> {
    let mut seeds = Clean::default();
    archive::members(
        BufReader::new(File::open(path)?),
        Limits::LOCAL,
        &mut |_, member| {
            let Some(member) = member else { return Ok(()) };
            let mut content = Vec::new();
            let size = member
                .take(Clean::LARGEST_INPUT + 1)
                .read_to_end(&mut content)?;
            if size as u64 <= Clean::LARGEST_INPUT {
                seeds.add(content);
            }
            Ok(())
        },
    )?;
    Ok(seeds)
}
