use crate::failure::Failure;
use crate::options::{RunArgs, StoreOption};
use crate::terminal::{self, advice, targets};
use rootward_service::{Service, Target, TargetName};
use std::ffi::OsString;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Register a program, and keep a copy of its build
    Add {
        /// The name to keep it under
        name: TargetName,
        /// The program and its arguments. `@@` is the input's path; without it the input goes to standard input
        #[arg(last = true, required = true, value_name = "TARGET")]
        command: Vec<OsString>,
        #[command(flatten)]
        run: RunArgs,
    },
    /// Register a new build or new options. What is left out stays
    Update {
        /// The target
        name: TargetName,
        /// Drop the earlier run options
        #[arg(long)]
        reset: bool,
        /// The program and its arguments [default: as before, read afresh]
        #[arg(last = true, value_name = "TARGET")]
        command: Vec<OsString>,
        #[command(flatten)]
        run: RunArgs,
    },
    /// List the targets
    List,
    /// Forget a target, with its crashes and bugs
    Remove {
        /// The target
        name: TargetName,
    },
}

pub fn run(action: Action, store: &StoreOption) -> Result<(), Failure> {
    let path = store.path();
    match action {
        Action::Add { name, command, run } => {
            let definition = run.define(&command)?;
            let service = Service::create(&path)?;
            let target = service.targets().add(name, definition)?;
            welcome(service, &target)?;
            targets::saved("added", &target)
        }
        Action::Update {
            name,
            reset,
            command,
            run,
        } => {
            let definition = run.define(&command)?;
            let service = Service::open(&path)?;
            let target = service.targets().update(name, definition, reset)?;
            welcome(service, &target)?;
            targets::saved("updated", &target)
        }
        Action::List => {
            let rows = match Service::open_if_present(&path)? {
                Some(service) => service.all_targets()?,
                None => Vec::new(),
            };
            if rows.is_empty() {
                terminal::note("there are no targets; `rootward triage` or `target add` makes one");
                return Ok(());
            }
            targets::table(&rows).print()
        }
        Action::Remove { name } => {
            let totals = Service::open(&path)?.targets().remove(&name)?;
            targets::removed(&name, totals)
        }
    }
}

/// Takes the seeds of a build that was just registered, and says what there is to know of it.
fn welcome(service: Service, target: &Target) -> Result<(), Failure> {
    targets::taken_from_build(target);
    crate::clean::offer_seeds(&service, target)?;
    advice::on_target(target);
    Ok(())
}
