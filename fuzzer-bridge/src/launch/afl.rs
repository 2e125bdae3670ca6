//! One afl-fuzz.

use super::child::{Child, PAUSE};
use super::{Plan, StartError, contains, find_program, make_folder, refusals};
use crate::afl::invocation::Invocation;
use crate::names::STATS;
use crate::protocol::announcement;
use crate::queue::Queue;
use crate::{PRELOAD, hook};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

pub struct Run {
    command: Command,
    libraries: Vec<File>,
    log: PathBuf,
}

impl Run {
    pub fn prepare(plan: &Plan, instance: &Path) -> Result<Self, StartError> {
        let afl_fuzz = find_program(&plan.afl_fuzz);
        let afl_fuzz = afl_fuzz.ok_or_else(|| StartError::NoFuzzer(plan.afl_fuzz.clone()))?;
        let words = plan.afl_words();
        let options = Invocation::parse(&words);
        check(&options, plan)?;

        let mut command = Command::new(&afl_fuzz);
        if has_work_to_keep(instance) {
            command.args(["-i", "-"]);
            // AFL++ refuses the empty file that it leaves when it is killed while writing this.
            let stats = instance.join(STATS);
            if fs::metadata(&stats).is_ok_and(|metadata| metadata.len() == 0) {
                let _ = fs::remove_file(stats);
            }
        } else {
            plan.seed_files()?;
            command.arg("-i").arg(&plan.seeds);
        }
        // All are secondaries, so that all schedule alike. AFL++ picks one to pass finds around.
        command.arg("-o").arg(&plan.output);
        command.arg("-S").args(instance.file_name());
        let has_chosen = options.options.iter().any(|it| b"Ddz".contains(&it.0));
        if plan.has_short_turns && !has_chosen && takes_z(&afl_fuzz) {
            command.arg("-z");
        }
        command.args(&plan.options).arg("--");
        command.arg(&plan.program).args(&plan.args);

        command.envs(plan.env.iter().cloned()).env("AFL_NO_UI", "1");
        if plan.variable("AFL_NO_AFFINITY").is_none() {
            command.env("AFL_TRY_AFFINITY", "1");
        }
        // Trimming cannot be cut short, and would take most of a short turn.
        if plan.has_short_turns && plan.variable("AFL_DISABLE_TRIM").is_none() {
            command.env("AFL_DISABLE_TRIM", "1");
        }
        // A server must not steer it too, and names must keep their numbers.
        command.env_remove(announcement::BRIDGE_VARIABLE);
        command.env_remove("AFL_SHA1_FILENAMES");
        let hook = (plan.has_hook).then(|| hook::in_memory(hook::NAME, hook::LIBRARY));
        let hook = hook.transpose().map_err(StartError::Spawn)?;
        let theirs = plan.variable(hook::VARIABLE).unwrap_or_default();
        match hook::libraries(&theirs, hook.as_ref().map(hook::inherited_path).as_deref()) {
            none if none.is_empty() => command.env_remove(hook::VARIABLE),
            libraries => command.env(hook::VARIABLE, libraries),
        };
        let log = make_folder(instance)?;
        let guards = plan.preload(instance)?;
        if let Some(guards) = &guards {
            let theirs = plan.variable("AFL_PRELOAD").or(plan.variable(PRELOAD));
            guards.add_to(&mut command, "AFL_PRELOAD", theirs.as_deref());
        }
        Ok(Self {
            command,
            libraries: Vec::from_iter(hook.into_iter().chain(guards.map(|it| it.file))),
            log,
        })
    }

    /// Runs it until it ends or `stop` is set.
    pub fn keep(self, stop: &AtomicBool) -> Result<(), StartError> {
        let mut child = Child::start(self.command, &self.log, self.libraries)?;
        let mut last_words = String::new();
        while !stop.load(Ordering::Relaxed) {
            let status = child.status()?;
            let output = child.output();
            match status {
                Some(status) if status.success() => break,
                Some(status) => {
                    return Err(refusals::explain(&(last_words + &output), status, self.log));
                }
                None if output.is_empty() => {}
                None => last_words = output,
            }
            thread::sleep(PAUSE);
        }
        Ok(())
    }
}

/// It tells its options only in its help.
fn takes_z(afl_fuzz: &Path) -> bool {
    contains(afl_fuzz, b"- skip the enhanced deterministic").unwrap_or(false)
}

/// A fresh start deletes the queue and the crashes. Seeds left by a start that failed may go.
fn has_work_to_keep(instance: &Path) -> bool {
    let Queue { entries, crashes } = Queue::read(instance);
    let is_half_resumed = !crate::listing::children(&instance.join("_resume")).is_empty();
    let has_fuzzed = instance.join(STATS).exists()
        || !crashes.is_empty()
        || entries.iter().any(|entry| entry.parent.is_some());
    is_half_resumed || (has_fuzzed && !entries.is_empty())
}

fn check(options: &Invocation, plan: &Plan) -> Result<(), StartError> {
    if let Some(stray) = options.target.first() {
        return Err(StartError::Option {
            option: format!("{stray:?}"),
            remedy: "it is neither an option of afl-fuzz nor the value of one",
        });
    }
    for &(letter, value) in &options.options {
        let remedy = match letter {
            b'i' | b'o' => "Rootward passes on its own -i and -o",
            b'M' | b'S' => "Rootward names the instances; ask for several with --jobs",
            b'n' => "without instrumentation there is no queue to steer",
            b'C' => "in crash exploration every entry is a crash; run afl-fuzz -C by itself",
            b'L' if plan.has_hook && value.is_some_and(|value| value != "-1") => {
                "AFL++ runs pure MOpt only without custom mutators, and the hook is one; use -L -1, which runs MOpt beside the usual mutator"
            }
            b'f' | b'b' if plan.instances > 1 => {
                "instances cannot share it; run one, or leave it out"
            }
            _ if value.is_some_and(|value| value.is_empty()) => "it needs a value",
            _ => continue,
        };
        let option = format!("-{}", letter.escape_ascii());
        return Err(StartError::Option { option, remedy });
    }
    Ok(())
}
