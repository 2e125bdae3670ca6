use crate::examples;
use crate::failure::Failure;
use crate::options::{self, StoreOption};
use crate::terminal::profiles::{self, Row};
use crate::terminal::{self, Progress, training};
use rootward_feedback::training::{Error, Model, Request, profile};
use rootward_hpc::{Catalogue, cpu_name};
use rootward_service::{Service, TargetName};
use serde_json::{Map, Value, json};
use std::num::NonZeroUsize;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The target, as `rootward target list` names it
    name: TargetName,
    /// Files, folders or fuzzers' output folders
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// How many inputs to measure at once
    #[arg(short, long, value_name = "N", default_value = "1", value_parser = options::jobs, allow_negative_numbers = true)]
    jobs: NonZeroUsize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, store: &StoreOption) -> Result<(), Failure> {
    let service = Service::open(&store.path())?;
    let target = service.target(&args.name)?;
    let mut files = Vec::new();
    for path in &args.inputs {
        files.extend(examples::inputs(path, service.store_path())?);
    }
    let plan = service.plan(&target)?;
    terminal::advice::on_copy(&target, &plan);
    let catalogue = Catalogue::for_launch(&plan.launch).map_err(Error::from)?;
    let progress = Progress::of("Profiling", &target.name, files.len());
    let mut request = Request::new(&service, &target, &plan.launch);
    (request.jobs, request.fresh) = (args.jobs, true);
    let outcomes = profile(&request, &catalogue, &files, &mut || progress.advance())?;
    drop(progress);
    let model = Model::newest(&service, &target.name)?;
    drop(service);

    catalogue.warning.iter().for_each(terminal::warning);
    let model = model.filter(|model| profiles::applies(model, &catalogue));
    let (mut rows, mut unread) = (Vec::new(), Vec::new());
    for (input, outcome) in files.iter().zip(&outcomes) {
        match outcome {
            Ok(profile) => rows.push(Row {
                input,
                profile,
                scores: (model.iter())
                    .flat_map(|model| model.scores(&catalogue.countable, &profile.counts))
                    .collect(),
            }),
            Err(reason) => unread.push((&**input, &**reason)),
        }
    }
    training::left_out(unread.into_iter());
    if rows.is_empty() {
        return Err(Failure::new("no input could be profiled"));
    }
    match args.json {
        true => terminal::print_json(&report(&target.name, &catalogue, &rows)),
        false => profiles::report(&catalogue, &rows).print(),
    }
}

fn report(target: &TargetName, catalogue: &Catalogue, rows: &[Row<'_>]) -> Value {
    let events = (catalogue.countable.iter())
        .map(|it| json!({"name": it.name, "class": it.class, "source": it.source.name()}));
    let lacking = catalogue.lacking.iter().map(|it| {
        let (event, reason) = (it.event, &it.reason);
        json!({"name": event.name, "class": event.class, "source": event.source.name(), "reason": reason})
    });
    let inputs = rows.iter().map(|row| {
        let counts = catalogue.countable.iter().zip(&row.profile.counts);
        let counts = counts.map(|(event, count)| (event.name.to_owned(), json!(count)));
        json!({
            "input": row.input.to_string_lossy(),
            "ending": row.profile.ending,
            "counts": Map::from_iter(counts),
            "scores": row.scores,
        })
    });
    json!({
        "schema": 1,
        "target": target,
        "cpu": cpu_name(),
        "forkserver": catalogue.forkserver,
        "events": Vec::from_iter(events),
        "lacking": Vec::from_iter(lacking),
        "inputs": Vec::from_iter(inputs),
    })
}
