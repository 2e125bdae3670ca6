//! The process in which a worker examines inputs, so that an analysis which dies takes nothing
//! with it.

use super::{Answer, Bundle, installed};
use crate::queue::process::Slot;
use crate::queue::worker::{look_of, serve};
use crate::{Error, Examine, OsText, Plan, beside};
use serde::{Deserialize, Serialize};
use std::collections::hash_map::{Entry, HashMap};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

/// An input, where a worker has it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Sample {
    /// In memory.
    Bytes(Vec<u8>),
    /// In this file.
    File(OsText),
}

/// One input, and the target to examine it on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    /// Where the target's bundle is unpacked.
    pub folder: OsText,
    /// The input.
    pub input: Sample,
    /// Whether to stop at how the crash looks.
    pub only_look: bool,
    /// When to give the analysis up as hung.
    pub patience: Duration,
    /// Whether the server has asked for this worker's first engine by name, so that no other will do.
    pub is_engine_fixed: bool,
}

/// Has orders carried out in a process, which ends with the thread that gives them.
pub struct AnalysisProcess {
    command: Box<dyn Fn() -> Command>,
    slot: Slot,
}

impl AnalysisProcess {
    /// `command` starts a process that calls [`Self::work`].
    pub fn new(command: impl Fn() -> Command + 'static) -> Self {
        Self {
            command: Box::new(command),
            slot: Slot::default(),
        }
    }

    /// Carries out an order.
    pub fn examine(&mut self, order: &Order) -> Answer {
        match self.slot.process(&self.command) {
            Ok(process) => (process.ask(order, order.patience)).unwrap_or_else(Answer::Died),
            Err(error) => Answer::Declined(Error::Worker(error).to_string()),
        }
    }

    /// Gives back the process's memory, if it has long been idle.
    pub fn rest(&mut self) {
        self.slot.rest();
    }

    /// Carries out the orders of the process that started this one. `by_first` uses no second engine.
    pub fn work(examine: Examine<'_>, by_first: Examine<'_>) -> Result<(), Error> {
        serve(|channel| {
            let mut plans = HashMap::new();
            while let Ok(order) = channel.receive::<Order>() {
                let examine = if order.is_engine_fixed {
                    by_first
                } else {
                    examine
                };
                let answer = answer(order, &mut plans, examine);
                channel.send(&answer.unwrap_or_else(Answer::Declined))?;
            }
            Ok(())
        })
    }
}

fn answer(
    order: Order,
    plans: &mut HashMap<PathBuf, Plan>,
    examine: Examine<'_>,
) -> Result<Answer, String> {
    let folder = order.folder.path();
    let mut plan = match plans.entry(folder.to_owned()) {
        Entry::Occupied(known) => known.get().clone(),
        Entry::Vacant(new) => new.insert(Bundle::plan(folder)?).clone(),
    };
    let input = match order.input {
        Sample::Bytes(bytes) => bytes,
        Sample::File(file) => {
            fs::read(file.path()).map_err(|error| format!("cannot read {file}: {error}"))?
        }
    };
    if order.only_look {
        plan.budget = Duration::ZERO;
        return Ok(Answer::Looked(look_of(&examine(&plan, &input)?.outcome)));
    }
    let tried = examine(&plan, &input)?;
    // The server may well have it, and then the result would be another.
    let mut launches = plan.each_launch();
    match launches.find_map(|it| beside::not_found(&tried.files.touches, &it.program).pop()) {
        Some(name) => Err(format!(
            "it looks for {} beside itself, and such files do not travel",
            OsText::from(name)
        )),
        None => {
            let files = installed::asked_for(&tried.files.touches, folder);
            Ok(Answer::ExaminedWith(tried.into_outcome(), files))
        }
    }
}
