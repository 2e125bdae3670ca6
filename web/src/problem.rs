//! Every error, as a status and one sentence in JSON.

use rootward_service::{Error, LifeError, Refusal, StoreError};
use serde_json::json;
use std::fmt::Display;
use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use warp::http::header::{CONNECTION, RETRY_AFTER, WWW_AUTHENTICATE};
use warp::http::{HeaderValue, StatusCode};
use warp::reject::{MethodNotAllowed, Reject};
use warp::reply::Response;
use warp::{Rejection, Reply};

#[derive(Clone, Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub message: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        let message = message.to_string();
        Self { status, message }
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn busy(with: &str) -> Self {
        let message = format!("the server has too many {with}; try again shortly");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    pub fn internal(error: impl Display) -> Self {
        tracing::error!("a request failed: {error}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

impl Reject for Problem {}

impl Reply for Problem {
    fn into_response(self) -> Response {
        let mut response = warp::reply::json(&json!({"error": self.message})).into_response();
        *response.status_mut() = self.status;
        let header = match self.status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "1")),
            StatusCode::TOO_MANY_REQUESTS => Some((RETRY_AFTER, "5")),
            _ => None,
        };
        let header = header.map(|(name, value)| (name, HeaderValue::from_static(value)));
        response.headers_mut().extend(header);
        if self.status == StatusCode::SERVICE_UNAVAILABLE {
            // Whoever is turned away must not go on holding a connection.
            (response.headers_mut()).insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }
}

impl From<Rejection> for Problem {
    fn from(rejection: Rejection) -> Self {
        const HINT: &str = "/api/v1/openapi.json lists what there is";
        if let Some(problem) = rejection.find::<Self>() {
            problem.clone()
        } else if rejection.is_not_found() {
            Self::not_found(format!("there is no such route; {HINT}"))
        } else if rejection.find::<MethodNotAllowed>().is_some() {
            let message = format!("this route does not take that method; {HINT}");
            Self::new(StatusCode::METHOD_NOT_ALLOWED, message)
        } else {
            Self::bad_request("the request is malformed")
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::Store(StoreError::UnknownTarget(_)) | Error::UnknownId(_) => {
                StatusCode::NOT_FOUND
            }
            Error::Store(StoreError::Io { source, .. })
                if matches!(source.kind(), StorageFull | QuotaExceeded) =>
            {
                StatusCode::INSUFFICIENT_STORAGE
            }
            Error::Store(StoreError::Unreachable(_)) => StatusCode::SERVICE_UNAVAILABLE,
            Error::Life(LifeError::NoteSize | LifeError::MixedSplit) => StatusCode::BAD_REQUEST,
            Error::Life(_) => StatusCode::CONFLICT,
            _ if error.is_wrong_call() => StatusCode::BAD_REQUEST,
            _ => return Self::internal(error),
        };
        Self::new(status, error)
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Refusal::QueueFull(..) => StatusCode::TOO_MANY_REQUESTS,
            Refusal::DiskFull => StatusCode::INSUFFICIENT_STORAGE,
            Refusal::Failed(error) => return error.into(),
        };
        Self::new(status, refusal)
    }
}
