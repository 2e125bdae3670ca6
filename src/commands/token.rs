use crate::failure::Failure;
use crate::options::StoreOption;
use crate::terminal;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rootward_service::{Scope, Service, TargetName};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Make a token and print it. From then on the server takes no request without one
    Add {
        /// Who or what it is for
        #[arg(value_parser = name)]
        name: String,
        /// `upload` only sends inputs, `read` only reads, and `manage` does both and changes bugs
        #[arg(long, value_parser = scope())]
        scope: Scope,
    },
    /// List the tokens' names and scopes
    List,
    /// Withdraw a token, from a running server too
    Remove {
        /// Its name
        name: String,
    },
}

fn name(text: &str) -> Result<String, &'static str> {
    let name = text.parse::<TargetName>().map(|name| name.to_string());
    name.map_err(|_| "give up to 100 letters, digits and `._+-`, such as fuzzer-1")
}

fn scope() -> impl TypedValueParser<Value = Scope> {
    PossibleValuesParser::new(Scope::ALL.map(Scope::name)).try_map(|name| {
        let scope = Scope::ALL.into_iter().find(|scope| scope.name() == name);
        scope.ok_or("there is no such scope")
    })
}

pub fn run(action: Action, store: &StoreOption) -> Result<(), Failure> {
    match action {
        Action::Add { name, scope } => {
            // A token in a store made by a slip of the hand would leave the real one open to all.
            let secret = Service::open(&store.path())?.tokens().add(&name, scope)?;
            terminal::note("only its hash is kept, so it cannot be shown again");
            terminal::print_line(secret)
        }
        Action::List => {
            let tokens = Service::open(&store.path())?.tokens().all()?;
            if tokens.is_empty() {
                terminal::note("there are no tokens; `rootward token add` makes one");
            }
            tokens.iter().try_for_each(|token| {
                terminal::print_line(format!("{:6}  {}", token.scope.name(), token.name))
            })
        }
        Action::Remove { name } => {
            Service::open(&store.path())?.tokens().remove(&name)?;
            terminal::print_line(format!("removed {name}"))
        }
    }
}
