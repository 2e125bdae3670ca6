use super::this_program;
use super::triage::{Manner, examine_all};
use crate::engine::{self, Choice};
use crate::failure::Failure;
use crate::options::{self, RunArgs, StoreOption};
use crate::{interrupt, terminal};
use rootward_feedback::comparison::{
    self, Arm, Bug, Conditions, ResultsFolder, Schedule, Summary, Trial,
};
use rootward_feedback::training::Model;
use rootward_feedback::{KnownBugs, Strategy};
use rootward_finding::Method;
use rootward_fuzzer_bridge::{Plan, end_with_this_thread};
use rootward_service::{Definition, Program, Service, TargetName, shell};
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, iter};

#[derive(clap::Args)]
#[command(
    override_usage = "rootward compare [OPTIONS] -i SEEDS -o OUT -- INSTRUMENTED_TARGET [ARG...]",
    after_help = "Example:
  rootward compare -i seeds -o comparison --strategy 3-a,even --triage-on ./parser -- ./parser-afl @@"
)]
pub struct Args {
    /// The folder of seeds
    #[arg(short = 'i', value_name = "SEEDS")]
    seeds: PathBuf,
    /// Where trials and the plot are kept. Finished trials in it are not run again
    #[arg(short, value_name = "OUT")]
    output: PathBuf,
    /// The instrumented program and its arguments
    #[arg(last = true, required = true, value_name = "INSTRUMENTED_TARGET")]
    command: Vec<OsString>,
    /// The strategies to compare with unguided fuzzing
    #[arg(long, value_name = "S", value_delimiter = ',', default_values_t = [Strategy::default()])]
    strategy: Vec<Strategy>,
    /// What each of them does about known bugs, as for `rootward fuzz`. Each choice makes an arm
    #[arg(long, value_name = "WHAT", value_delimiter = ',', default_values_t = [KnownBugs::default()])]
    known_bugs: Vec<KnownBugs>,
    /// Count bugs by this program, and not by triage. Given a folder of crashes, it prints a path, a tab and a label for each
    #[arg(long, value_name = "PROGRAM")]
    labeller: Option<OsString>,
    /// How many trials each should have. With 0, only report those in OUT
    #[arg(long, value_name = "N", default_value = "6", allow_negative_numbers = true,
        value_parser = clap::value_parser!(u32).range(..=i64::from(comparison::MAX_TRIALS)))]
    trials: u32,
    /// The length of each trial
    #[arg(long, value_name = "SECS", default_value = "180", value_parser = options::milliseconds, allow_negative_numbers = true)]
    duration: u64,
    /// As for `rootward fuzz`
    #[arg(long, value_name = "SECS", value_parser = options::milliseconds, allow_negative_numbers = true)]
    switch_after: Option<u64>,
    /// Pass a word on to the fuzzer, in every trial
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    afl_arg: Vec<OsString>,
    /// How many trials to run at once [default: one on each core]
    #[arg(short, long, value_name = "N", value_parser = options::jobs, allow_negative_numbers = true)]
    jobs: Option<NonZeroUsize>,
    /// Triage on this build, with the same arguments [default: the instrumented one]
    #[arg(long, value_name = "BIN")]
    triage_on: Option<OsString>,
    /// Train a model on these crashes before each guided trial. Such trials are marked as pretrained
    #[arg(long, value_name = "DIR", requires = "train_clean")]
    train_crashes: Option<PathBuf>,
    /// The clean inputs for that training
    #[arg(long, value_name = "DIR", requires = "train_crashes")]
    train_clean: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: Args, store: &StoreOption) -> Result<(), Failure> {
    interrupt::reassure_on_ctrl_c();
    if store.store.is_some() {
        terminal::note("--store is not used: each trial has a fresh store in the output folder");
    }
    let labeller = args.labeller.as_deref().map(Program::find).transpose()?;
    let mut definition = args.run.define(&args.command)?;
    let command = (definition.command.as_mut()).ok_or(rootward_service::Error::NoProgram)?;
    if let Some(build) = &args.triage_on {
        command.program = Program::find_file(build)?;
    }
    let mut plan = Plan::new(
        &args.seeds,
        &args.output,
        args.command[0].as_ref(),
        &command.args,
    );
    plan.options = args.afl_arg;
    command.args = plan.args_with_placeholder();
    let name = command.program.target_name();
    definition.options.suffix = definition.options.suffix.or(plan.input_suffix());
    if let Some(name) = plan.input_name() {
        crate::as_fuzzed::take_input_name(&name, &mut definition);
    }
    let campaigns = Campaigns {
        name,
        definition,
        plan: &plan,
        milliseconds: args.duration,
        options: Vec::from_iter(args.switch_after.map(|ms| format!("--switch-after={ms}ms"))),
        training: args.train_crashes.zip(args.train_clean),
    };
    let duration = Duration::from_millis(args.duration);
    let conditions =
        Conditions::new(&plan, duration, &campaigns.options)?.triaging(&campaigns.definition)?;
    let results = ResultsFolder::open(&args.output, conditions)?;

    let arm = match campaigns.training {
        Some(_) => Arm::Pretrained,
        None => Arm::Guided,
    };
    let guided = (args.strategy.iter())
        .flat_map(|strategy| args.known_bugs.iter().map(|known| arm(*strategy, *known)));
    let schedule = Schedule {
        plan: &plan,
        arms: &Vec::from_iter(iter::once(Arm::Unguided).chain(guided)),
        trials: args.trials,
        jobs: args.jobs,
        guide: &|arm, store, output| {
            campaigns
                .prepare(arm, store, output)
                .map_err(|e| e.to_string())
        },
        on_start: &terminal::comparison::starting,
    };
    comparison::run(&results, &schedule)?;

    let trials = results.trials()?;
    if trials.is_empty() {
        let output = shell::quote(&args.output);
        return Err(Failure::wrong_call(format!(
            "{output} has no finished trial; raise --trials"
        )));
    }
    let store = StoreOption {
        store: Some(args.output.join("store")),
    };
    let bugs = match &labeller {
        Some(program) => comparison::label(program.path(), &trials)?,
        None => campaigns.triage_together(&store, &trials)?,
    };
    let summary = Summary::new(duration.as_secs_f64(), &trials, &bugs);
    let plot = args.output.join("plot.svg");
    let drawn = comparison::plot(&summary).and_then(|svg| fs::write(&plot, svg));
    drawn
        .map_err(|error| Failure::new(format!("cannot write {}: {error}", shell::quote(&plot))))?;
    terminal::comparison::warn(&summary);
    match args.json {
        true => terminal::print_json(&summary),
        false => {
            terminal::comparison::report(&summary, &plot, labeller.is_none().then_some(&store))
                .print()
        }
    }
}

/// What the guided trials share.
struct Campaigns<'a> {
    name: TargetName,
    definition: Definition,
    plan: &'a Plan,
    milliseconds: u64,
    options: Vec<String>,
    /// The folders of crashing and of clean inputs.
    training: Option<(PathBuf, PathBuf)>,
}

impl Campaigns<'_> {
    fn prepare(&self, arm: Arm, store: &Path, output: &Path) -> Result<Command, Failure> {
        let (Arm::Guided(strategy, known) | Arm::Pretrained(strategy, known)) = arm else {
            return Err(Failure::new(format!("{arm} is no campaign")));
        };
        Service::create(store)?
            .targets()
            .add(self.name.clone(), self.definition.clone())?;
        if let Some((crashes, clean)) = &self.training {
            self.train(store, crashes, clean)?;
        }
        let mut fuzz = self.command("fuzz", store);
        fuzz.arg("-i").arg(&self.plan.seeds).arg("-o").arg(output);
        fuzz.arg(format!("--strategy={strategy}"));
        fuzz.arg(format!("--known-bugs={known}"));
        fuzz.arg(format!("--jobs={}", strategy.instances()));
        fuzz.arg(format!("--duration={}ms", self.milliseconds));
        for option in &self.plan.options {
            fuzz.arg("--afl-arg").arg(option);
        }
        fuzz.args(&self.options).args(["--json", "--"]);
        fuzz.arg(&self.plan.program).args(&self.plan.args);
        Ok(fuzz)
    }

    fn train(&self, store: &Path, crashes: &Path, clean: &Path) -> Result<(), Failure> {
        let mut train = self.command("train", store);
        train.arg("--crashes").arg(crashes);
        train.arg("--clean").arg(clean);
        end_with_this_thread(&mut train);
        let trained = train.output().map_err(Failure::new)?;
        if Model::newest(&Service::open(store)?, &self.name)?.is_some() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&trained.stderr);
        let reason = said.trim().lines().last().unwrap_or_default();
        Err(Failure::new(format!("training gave no model ({reason})")))
    }

    fn command(&self, verb: &str, store: &Path) -> Command {
        let mut command = this_program(&[verb, self.name.as_str(), "--store"]);
        command.arg(store);
        command
    }

    /// Triages every arm's crashes together, so that a bug is the same thing in all of them.
    fn triage_together(self, store: &StoreOption, trials: &[Trial]) -> Result<Vec<Bug>, Failure> {
        let crashes = trials.iter().flat_map(Trial::crashes);
        let inputs: Vec<_> = crashes.map(|(path, _)| path).collect();
        let engine = engine::choose(Choice::Auto)?;
        let service = Service::create(&store.path())?;
        let target = service.targets().for_triage(self.name, self.definition)?;
        let listing = examine_all(&service, &target, &inputs, &engine, Manner::default())?;
        if let Some(skipped) = listing.skipped.first() {
            let (input, reason) = (shell::quote(&skipped.input.0), &skipped.reason);
            return Err(Failure::new(format!(
                "cannot triage {input}: {reason}; mend that, or remove the trial's folder to run it again"
            )));
        }
        let bug = |bug: rootward_service::Bug| Bug {
            id: bug.id.to_string(),
            title: bug.example.title(),
            is_traced: bug.example.finding.cause.method == Method::ReverseExecution,
            crashes: bug
                .crashes
                .into_iter()
                .map(|crash| crash.name.0.into())
                .collect(),
        };
        Ok(listing.bugs.into_iter().map(bug).collect())
    }
}
