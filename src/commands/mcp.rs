use super::this_program;
use crate::engine::{self, Choice};
use crate::failure::Failure;
use crate::options::StoreOption;
use crate::terminal;
use rootward_mcp::{Folders, Setting};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "An agent's client starts this command, in the project's folder.")]
pub struct Args {
    /// A folder from which the agent may hand over inputs and rebuilds; may be repeated [default: the current one]
    #[arg(long = "folder", value_name = "DIR")]
    folders: Vec<PathBuf>,
}

pub fn run(args: &Args, store: &StoreOption) -> Result<(), Failure> {
    let store = store.path();
    let folders = match &args.folders[..] {
        [] => Folders::new(&[".".into()], &store).or_else(|reason| {
            terminal::warning(format_args!("{reason}, with --folder"));
            Folders::new(&[], &store)
        }),
        named => Folders::new(named, &store),
    };
    let folders = folders.map_err(Failure::wrong_call)?;
    terminal::advice::on_sandbox();
    let worker = move || {
        let mut command = this_program(&["mcp-worker", "--store"]);
        command.arg(&store);
        for folder in folders.roots() {
            command.arg("--folder").arg(folder);
        }
        command
    };
    rootward_mcp::serve(worker).map_err(Failure::new)
}

pub fn work(args: &Args, store: &StoreOption) -> Result<(), Failure> {
    let setting = Setting {
        store: store.path(),
        folders: Folders::new(&args.folders, &store.path()).map_err(Failure::wrong_call)?,
        choose_engine: || {
            let chosen = engine::choose(Choice::Auto);
            (chosen.map(|it| (it.engine, it.examiner))).map_err(|it| it.to_string())
        },
    };
    rootward_mcp::work(setting).map_err(Failure::new)
}
