//! How a server or a worker reaches NATS.

use crate::failure::Failure;
use rootward_relay::Endpoint;
use rootward_service::Plan;
use std::path::PathBuf;
use std::process::Command;

const URL_VARIABLE: &str = "ROOTWARD_NATS";

#[derive(clap::Args)]
#[command(next_help_heading = "NATS options")]
pub struct NatsArgs {
    /// Share the work through NATS, at nats://[USER:PASSWORD@|TOKEN@]HOST:PORT or tls://…
    // Not parsed by clap, whose errors would repeat the password.
    #[arg(long, value_name = "URL", env = URL_VARIABLE, hide_env_values = true)]
    nats: Option<String>,
    /// Log in with this .creds file
    #[arg(long, value_name = "FILE", requires = "nats")]
    nats_creds: Option<PathBuf>,
    /// Log in with the nkey seed in this file
    #[arg(
        long,
        value_name = "FILE",
        requires = "nats",
        conflicts_with = "nats_creds"
    )]
    nats_nkey: Option<PathBuf>,
    /// Insist on TLS, and trust only the authorities in this PEM file
    #[arg(long, value_name = "FILE", requires = "nats")]
    nats_ca: Option<PathBuf>,
    /// Insist on TLS, and show the client certificate in this PEM file
    #[arg(long, value_name = "FILE", requires_all = ["nats", "nats_key"])]
    nats_cert: Option<PathBuf>,
    /// The key of that certificate
    #[arg(long, value_name = "FILE", requires = "nats_cert")]
    nats_key: Option<PathBuf>,
    /// Do without TLS and a login although NATS is on another machine
    #[arg(long, requires = "nats")]
    nats_trust_network: bool,
}

impl NatsArgs {
    pub fn endpoint(self) -> Result<Option<Endpoint>, Failure> {
        let Some(url) = self.nats.filter(|url| !url.is_empty()) else {
            return Ok(None);
        };
        let mut endpoint: Endpoint = url.parse()?;
        endpoint.credentials = self.nats_creds;
        endpoint.nkey = self.nats_nkey;
        endpoint.authorities = self.nats_ca;
        endpoint.identity = self.nats_cert.zip(self.nats_key);
        endpoint.trusts_network = self.nats_trust_network;
        Ok(Some(endpoint))
    }
}

/// What a process that runs targets is to keep from them.
#[derive(Clone, Default, clap::Args)]
pub struct Hidden {
    #[arg(long = "hide", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

impl Hidden {
    /// A target could print a file of credentials into its report.
    pub fn secrets_of(endpoint: Option<&Endpoint>) -> Self {
        let files = endpoint.into_iter().flat_map(Endpoint::secret_files);
        let paths = files.filter_map(|path| path.canonicalize().ok()).collect();
        Self { paths }
    }

    pub fn hide_from(&self, plan: &Plan) -> Plan {
        let mut plan = plan.clone();
        for launch in [&mut plan.launch].into_iter().chain(&mut plan.asan) {
            launch.access.hidden.extend_from_slice(&self.paths);
        }
        plan
    }

    /// Passes this on to such a process.
    pub fn pass_to(&self, mut command: Command) -> Command {
        for path in &self.paths {
            command.arg("--hide").arg(path);
        }
        command.env_remove(URL_VARIABLE);
        command
    }
}
