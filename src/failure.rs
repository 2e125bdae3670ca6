//! Every error, flattened to one line and an exit code.

use std::fmt::{self, Display};
use std::process::ExitCode;

#[derive(Debug)]
pub struct Failure {
    message: String,
    is_wrong_call: bool,
}

impl Failure {
    /// The call was right, and the job could not be done.
    pub fn new(message: impl Display) -> Self {
        Self::of(false, message)
    }

    /// The remedy is another command line.
    pub fn wrong_call(message: impl Display) -> Self {
        Self::of(true, message)
    }

    fn of(is_wrong_call: bool, message: impl Display) -> Self {
        Self {
            message: message.to_string(),
            is_wrong_call,
        }
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(if self.is_wrong_call { 2 } else { 1 })
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<rootward_service::Error> for Failure {
    fn from(error: rootward_service::Error) -> Self {
        Self::of(error.is_wrong_call(), error)
    }
}

impl From<rootward_feedback::training::Error> for Failure {
    fn from(error: rootward_feedback::training::Error) -> Self {
        match error {
            rootward_feedback::training::Error::Service(error) => error.into(),
            error => Self::new(error),
        }
    }
}

impl From<rootward_relay::Error> for Failure {
    fn from(error: rootward_relay::Error) -> Self {
        Self::of(error.is_wrong_call(), error)
    }
}

impl From<rootward_web::Error> for Failure {
    fn from(error: rootward_web::Error) -> Self {
        Self::of(matches!(error, rootward_web::Error::NoTokens), error)
    }
}

impl From<rootward_service::TargetError> for Failure {
    fn from(error: rootward_service::TargetError) -> Self {
        Self::wrong_call(error)
    }
}

impl From<rootward_fuzzer_bridge::Error> for Failure {
    fn from(error: rootward_fuzzer_bridge::Error) -> Self {
        Self::wrong_call(error)
    }
}

impl From<rootward_debugger::Error> for Failure {
    fn from(error: rootward_debugger::Error) -> Self {
        let is_wrong_call = matches!(error, rootward_debugger::Error::NotLoopback(_));
        Self::of(is_wrong_call, error)
    }
}

impl From<rootward_feedback::comparison::Error> for Failure {
    fn from(error: rootward_feedback::comparison::Error) -> Self {
        Self::of(error.is_wrong_call(), error)
    }
}

impl From<rootward_feedback::campaign::Error> for Failure {
    fn from(error: rootward_feedback::campaign::Error) -> Self {
        match error {
            rootward_feedback::campaign::Error::Service(error) => error.into(),
            _ => Self::new(error),
        }
    }
}

impl From<rootward_fuzzer_bridge::StartError> for Failure {
    fn from(error: rootward_fuzzer_bridge::StartError) -> Self {
        Self::of(error.is_wrong_call(), error)
    }
}
