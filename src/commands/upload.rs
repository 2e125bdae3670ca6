use crate::failure::Failure;
use crate::follow::{Follower, Setback};
use crate::inputs::Inputs;
use crate::options::StoreOption;
use crate::terminal;
use rootward_service::{OsText, TargetName, read_input, shell};
use rootward_web::{Receipt, SendError, Uploader, Url};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

pub const TOKEN_VARIABLE: &str = "ROOTWARD_TOKEN";
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootward upload parser --server http://127.0.0.1:7878 crashes/
  ROOTWARD_TOKEN=rw_… rootward upload parser --server https://triage.example.org --watch afl-out/")]
pub struct Args {
    /// The target, as the server names it
    name: TargetName,
    /// Files, folders, fuzzers' output folders, or zip and tar archives of them
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The server
    #[arg(long, value_name = "URL")]
    server: Url,
    /// A token that may upload. Other users can see an option, but not the variable
    #[arg(long, env = TOKEN_VARIABLE, hide_env_values = true)]
    token: Option<String>,
    /// Keep running, and send each crash as it appears
    #[arg(long)]
    watch: bool,
    /// How often to try again while the server is down or full. With --watch there is no limit
    #[arg(long, value_name = "N", default_value_t = 6, conflicts_with = "watch")]
    retries: u32,
}

pub fn run(args: &Args, store: &StoreOption) -> Result<(), Failure> {
    let token = args.token.as_deref().map(str::trim);
    let token = token.filter(|token| !token.is_empty());
    if token.is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
        return Err(Failure::wrong_call(
            "the token is not one word; give it as `rootward token add` printed it",
        ));
    }
    if token.is_some() && args.server.is_exposed() {
        terminal::warning("the token is sent unencrypted; put the server behind https");
    }
    let uploader = Uploader::new(&args.server, &args.name, token.map(str::to_owned));
    match args.watch {
        true => Err(keep_in_sync(uploader, &args.inputs, &store.path())),
        false => send_once(&uploader, args, &store.path()),
    }
}

fn send_once(uploader: &Uploader, args: &Args, store: &Path) -> Result<(), Failure> {
    let inputs = Inputs::collect(&args.inputs, store)?;
    let skip =
        |path: &Path, why| terminal::warning(format!("skipped {}: {why}", shell::quote(path)));
    for skipped in &inputs.skipped {
        skip(skipped.input.path(), skipped.reason.clone());
    }
    let files = inputs.paths(None)?;
    let (all, mut sent, mut new) = (files.len(), 0, 0);
    for file in &files {
        let path = &inputs.name_of(file);
        let content = read_input(file).map_err(|error| SendError::Unfit(error.to_string()));
        match content.and_then(|content| retry(args.retries, || send(uploader, path, &content))) {
            Ok(receipt) => {
                print(&receipt, path)?;
                (sent, new) = (sent + 1, new + usize::from(receipt.new));
            }
            Err(SendError::Unfit(why)) => skip(path, why),
            Err(SendError::Denied(why)) => return Err(Failure::wrong_call(why)),
            Err(SendError::Passing(why)) => {
                return Err(Failure::new(format!(
                    "{why}; {sent} of {all} inputs were sent, and the same command sends the rest"
                )));
            }
        }
    }
    terminal::status("Sent", format!("{sent} of {all}; {new} new to the server"));
    match sent == all {
        true => Ok(()),
        false => Err(Failure::new("some inputs were not sent")),
    }
}

fn retry(
    retries: u32,
    attempt: impl Fn() -> Result<Receipt, SendError>,
) -> Result<Receipt, SendError> {
    let mut pause = FIRST_PAUSE;
    for tried in 0..retries {
        match attempt() {
            Err(SendError::Passing(why)) if tried == 0 => {
                terminal::warning(format!("{why}; trying again"));
            }
            Err(SendError::Passing(_)) => {}
            done => return done,
        }
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
    attempt()
}

/// Returns only on a fault that trying again cannot mend.
fn keep_in_sync(uploader: Uploader, folders: &[PathBuf], store: &Path) -> Failure {
    // The first crash may be hours away, which is too late to learn of a wrong token.
    match uploader.check() {
        Err(SendError::Denied(why)) => return Failure::wrong_call(why),
        Err(why) => terminal::warning(format!("{why}; crashes wait until the server takes them")),
        Ok(()) => {}
    }
    let uploader = Arc::new(uploader);
    let (failed, failures) = mpsc::channel();
    for folder in folders {
        let (uploader, failed) = (Arc::clone(&uploader), failed.clone());
        let deliver = move |path: &Path, content: &[u8]| match send(&uploader, path, content) {
            Ok(receipt) => print(&receipt, path).map_err(Setback::Fatal),
            Err(SendError::Passing(why)) => Err(Setback::Later(why)),
            Err(SendError::Unfit(why)) => Err(Setback::Never(why)),
            Err(SendError::Denied(why)) => Err(Setback::Fatal(Failure::wrong_call(why))),
        };
        let follower = Follower::new(folder, store);
        let follow = move || drop(failed.send(follower.run(deliver)));
        if let Err(failure) = super::spawn("watcher", follow) {
            return failure;
        }
    }
    drop(failed);
    failures.recv().unwrap_or_else(Failure::new)
}

fn send(uploader: &Uploader, path: &Path, content: &[u8]) -> Result<Receipt, SendError> {
    uploader.send(&OsText::from(path).to_string(), content)
}

fn print(receipt: &Receipt, path: &Path) -> Result<(), Failure> {
    terminal::print_line(format!("{}  {}", receipt.id, OsText::from(path)))
}
