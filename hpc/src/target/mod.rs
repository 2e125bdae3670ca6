//! A target that is kept started, so that each run is a fork.
//!
//! Every run is traced. Its process is born stopped, which is when its counters are opened.

mod afl;
mod image;
mod layout;
mod run;
mod server;
mod template;

pub(crate) use layout::Site;
pub(crate) use run::{Outcome, Request};

use crate::Error;
use afl::Features;
use layout::{Layout, Program};
use memchr::memmem;
use rootward_runner::{Launch, PLACEHOLDER, takes_path};
use server::Server;
use std::fs;
use std::time::Duration;

const NOT_INSTRUMENTED: &str = "the target has no edge map; build it with afl-clang-fast";
const SCRIPT: &str = "the target is a script; name the program that it starts instead";
const NO_SYMBOLS: &str = "the target is linked statically and stripped; keep its symbols";

pub(crate) struct Target {
    launch: Launch,
    is_script: bool,
    is_libfuzzer: bool,
    /// What its AFL++ fork server needs, or why none is used.
    afl: Result<Features, String>,
    /// None after a run that spoilt it.
    server: Option<Server>,
    layout: Layout,
}

impl Target {
    pub(crate) fn start(launch: &Launch) -> Result<Self, Error> {
        // If it cannot be read, the runner says what is wrong with it.
        let bytes = fs::read(&launch.program).unwrap_or_default();
        let is_script = bytes.starts_with(b"#!");
        let holds = |text: &str| !is_script && memmem::find(&bytes, text.as_bytes()).is_some();
        let mut target = Self {
            launch: launch.clone(),
            is_script,
            is_libfuzzer: holds("ERROR: libFuzzer: deadly signal"),
            afl: Features::detect(holds).ok_or_else(|| NOT_INSTRUMENTED.to_owned()),
            server: None,
            layout: Layout::default(),
        };

        // Without a file to run, libFuzzer would start fuzzing.
        if target.is_libfuzzer && !takes_path(&launch.args) {
            target.launch.args.push(PLACEHOLDER.into());
        }
        let server = match target.start_server() {
            Err(error @ (Error::NotReady(_) | Error::System(_))) if target.afl.is_ok() => {
                target.afl = Err(format!("AFL++'s fork server did not start: {error}"));
                target.start_server()
            }
            started => started,
        };
        target.server = Some(server?);
        Ok(target)
    }

    /// Why its edge map cannot be read.
    pub(crate) fn without_edges(&self) -> Option<&str> {
        self.afl.as_ref().err().map(String::as_str)
    }

    /// Why its calls cannot be counted.
    pub(crate) fn without_calls(&self) -> Option<&str> {
        match (self.is_script, self.layout.is_anonymous) {
            (true, _) => Some(SCRIPT),
            (_, true) => Some(NO_SYMBOLS),
            _ => None,
        }
    }

    pub(crate) fn time_limit(&self) -> Duration {
        self.launch.limits.time
    }

    /// The functions of the catalogue that it can call.
    pub(crate) fn sites(&self) -> Vec<Site> {
        self.layout.sites().collect()
    }

    /// Runs it once, and starts it again first if need be.
    pub(crate) fn run(&mut self, input: &[u8], request: &Request) -> Result<Outcome, Error> {
        let warm = self.server.take().and_then(|mut server| {
            let first = server.fork(input).ok()?;
            Some((server, first))
        });
        let (mut server, first) = match warm {
            Some(forked) => forked,
            None => {
                let mut server = self.start_server()?;
                let first = server.fork(input)?;
                (server, first)
            }
        };
        let outcome = run::follow(&mut server, first, &self.layout, request, self.time_limit())?;
        self.server = server.is_sound().then_some(server);
        Ok(outcome)
    }

    /// Ends its processes. The next run starts it again.
    pub(crate) fn stop(&mut self) {
        self.server = None;
    }

    /// Also finds its functions, which lie elsewhere each time if ASLR cannot be turned off.
    fn start_server(&mut self) -> Result<Server, Error> {
        let mut server = match &mut self.afl {
            Ok(features) => Server::afl(&self.launch, features)?,
            Err(_) => Server::template(&self.launch)?,
        };
        let program = match (server.is_afl(), self.is_libfuzzer) {
            (true, _) => Program::Loaded,
            (_, true) => Program::Libfuzzer,
            _ => Program::Plain,
        };
        self.layout = Layout::survey(&mut server, program)?;
        Ok(server)
    }
}
