use crate::failure::Failure;
use crate::options::StoreOption;
use crate::terminal;
use rootward_feedback::{Strategy, campaign};
use rootward_service::{Service, TargetName, shell};

#[derive(clap::Args)]
#[command(after_help = "Example, while `rootward serve` runs on the same store:
  eval \"$(rootward attach parser)\"
  afl-fuzz -i seeds -o out -- ./parser-afl @@")]
pub struct Args {
    /// The target whose build triages the crashes
    name: TargetName,
    /// Which entries to mutate: 1-a, 2-a, 2-b, 3-a, 3-b, portfolio, even or off
    #[arg(long, value_name = "S", default_value_t)]
    strategy: Strategy,
}

pub fn run(args: &Args, store: &StoreOption) -> Result<(), Failure> {
    let service = Service::open(&store.path())?;
    service.target(&args.name)?;
    let announcement_folder = campaign::announcement_folder(service.store_path())?;
    let variables =
        announcement_folder.environment(&args.name.to_string(), Some(args.strategy.name()))?;
    for (name, value) in variables {
        terminal::print_line(format!("export {name}={}", shell::quote(value)))?;
    }
    let serve = store.suggest("serve");
    terminal::note(format!(
        "an afl-fuzz with these variables is steered whenever `{serve}` runs"
    ));
    Ok(())
}
