//! Shell completions and man pages, both made from the definition of the command line.

use crate::failure::Failure;
use crate::terminal;
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Print the script that completes commands and options in a shell
    #[command(after_help = "Examples:
  rootward completions bash > ~/.local/share/bash-completion/completions/rootward
  rootward completions fish > ~/.config/fish/completions/rootward.fish")]
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Print the man page, or write one for each command
    #[command(after_help = "Examples:
  rootward man | man -l -
  rootward man ~/.local/share/man/man1")]
    Man {
        /// Write rootward.1, rootward-triage.1 and so on in this folder
        #[arg(value_name = "DIR")]
        folder: Option<PathBuf>,
    },
}

pub fn run(action: Action) -> Result<(), Failure> {
    let mut text = Vec::new();
    match action {
        Action::Completions { shell } => {
            clap_complete::generate(shell, &mut for_users(), "rootward", &mut text);
        }
        Action::Man { folder: None } => {
            let page = clap_mangen::Man::new(for_users().disable_help_subcommand(true));
            page.render(&mut text).map_err(Failure::new)?;
        }
        Action::Man {
            folder: Some(folder),
        } => return write_pages(&folder),
    }
    terminal::print_raw(text)
}

fn write_pages(folder: &Path) -> Result<(), Failure> {
    let written =
        fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(for_users(), folder));
    written.map_err(|error| Failure::new(format!("cannot write in {}: {error}", folder.display())))
}

/// The command line without its hidden commands, which completions would otherwise offer.
fn for_users() -> Command {
    let whole = crate::Cli::command();
    let shown = whole.get_subcommands().filter(|it| !it.is_hide_set());
    Command::new("rootward")
        .version(env!("CARGO_PKG_VERSION"))
        .about(whole.get_about().cloned().unwrap_or_default())
        .after_help(whole.get_after_help().cloned().unwrap_or_default())
        .subcommand_required(true)
        .args(whole.get_arguments().cloned())
        .subcommands(shown.cloned())
}
