//! Takes what a fuzzer's folder records into a definition.
//!
//! The sandbox opens whatever a command names. Anyone may have written a folder of crashes, so
//! what it says is taken only if that opens nothing more.

use super::{Command, Definition, SAN_OPTIONS, arguments};
use rootward_runner::{Launch, opened_by};
use rootward_store::OsText;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

impl Definition {
    /// Takes the command, or gives a path that its arguments would open.
    pub fn take_command(&mut self, command: Command) -> Result<(), PathBuf> {
        let bare = Command {
            args: Vec::new(),
            ..command.clone()
        };
        self.check(&self.launch(&command), &self.launch(&bare))?;
        self.command = Some(command);
        Ok(())
    }

    /// Takes the variable beneath the user's own, or gives a path that it would open.
    pub fn take_variable(&mut self, name: &OsStr, mut value: OsString) -> Result<(), PathBuf> {
        let Some(command) = &self.command else {
            return Ok(());
        };
        let given = self.options.env.iter().rposition(|it| it.0.0 == name);
        if given.is_some() && !name.as_encoded_bytes().ends_with(SAN_OPTIONS.as_bytes()) {
            return Ok(());
        }
        // As the setup will.
        if let (None, Ok(here)) = (&self.options.cwd, env::current_dir()) {
            arguments::anchor_list(&mut value, &here);
        }
        let launch = self.launch(command);
        let mut wider = launch.clone();
        wider.env.insert(name.into(), value.clone());
        self.check(&wider, &launch)?;
        match given.map(|index| &mut self.options.env[index].1.0) {
            Some(own) => *own = [&*value, &**own].join(OsStr::new(":")),
            None => self.options.env.push((name.into(), value.into())),
        }
        Ok(())
    }

    fn check(&self, wider: &Launch, launch: &Launch) -> Result<(), PathBuf> {
        let opened = opened_by(wider, launch).filter(|_| !self.options.no_sandbox);
        opened.map_or(Ok(()), Err)
    }

    /// As much of a launch as decides what it can read.
    fn launch(&self, command: &Command) -> Launch {
        let options = &self.options;
        let mut launch = Launch::new(command.program.path());
        launch.args.clone_from(&command.args);
        launch.cwd = options.cwd.as_ref().map(|it| it.path().into());
        if launch.cwd.is_none() && !arguments::anchor(&mut launch.args, &command.folder) {
            launch.cwd = Some(command.folder.clone());
        }
        let variables = options.env.iter().cloned();
        launch.env = variables.map(|(name, value)| (name.0, value.0)).collect();
        let allowed = options.allow_read.iter().chain(&options.allow_write);
        launch.access.read = allowed.map(OsText::path).map(Into::into).collect();
        launch
    }
}
