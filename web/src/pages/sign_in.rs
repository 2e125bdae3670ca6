//! Signing in with a token, and out again.

use super::{Page, Visit, parts};
use crate::body::Body;
use crate::problem::Problem;
use crate::route::Answer;
use maud::html;
use rootward_service::{Scope, token_with_secret};
use serde::Deserialize;
use std::sync::Arc;
use warp::Reply;
use warp::http::StatusCode;
use warp::http::header::{LOCATION, SET_COOKIE};

const MAX_FORM_BYTES: u64 = 16 << 10;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Form {
    token: String,
    /// The page that was asked for.
    next: String,
}

impl Form {
    /// Only a page of this server: browsers take `//host` and `/\host` for another.
    fn next(&self) -> &str {
        match self.next.as_bytes() {
            [b'/', b'/' | b'\\', ..] => "/",
            [b'/', rest @ ..] if rest.iter().all(u8::is_ascii_graphic) => &self.next,
            _ => "/",
        }
    }
}

/// Sends the visitor to sign in, and from there back.
pub fn ask(visit: &Visit) -> Answer {
    let next = format!("{}?{}", visit.path.as_str(), visit.query.as_str());
    let query = serde_urlencoded::to_string([("next", next.trim_end_matches('?'))]);
    redirect(&format!("/sign-in?{}", query.unwrap_or_default()), None)
}

pub async fn form(visit: Visit) -> Answer {
    let form: Form = visit.query.parse()?;
    let app = Arc::clone(&visit.app);
    app.blocking(move |app| {
        let caller = app.access.identify(app.service(), &visit.sender);
        match caller.is_ok_and(|caller| caller.may(Scope::Read)) {
            true => redirect(form.next(), None),
            false => Ok(page(&form, None).respond(&visit, None)),
        }
    })
    .await
}

pub async fn enter(visit: Visit, body: Body) -> Answer {
    let app = Arc::clone(&visit.app);
    let body = body.read(MAX_FORM_BYTES, &app.memory).await?;
    let form: Form = serde_urlencoded::from_bytes(&body).map_err(Problem::bad_request)?;
    app.blocking(move |app| {
        let tokens = app.service().tokens().all()?;
        let refusal = match token_with_secret(&tokens, form.token.trim()) {
            Some(token) if token.scope.allows(Scope::Read) => {
                let cookie = app.access.sessions.open(token.hash, &visit.sender)?;
                return redirect(form.next(), Some(cookie));
            }
            Some(_) => "That token may only upload. Use one that may read or manage.",
            None => "That token is wrong, or has been removed.",
        };
        let page = page(&form, Some(refusal)).with_status(StatusCode::FORBIDDEN);
        Ok(page.respond(&visit, None))
    })
    .await
}

pub fn leave(visit: Visit) -> Answer {
    let cookie = visit.app.access.sessions.close(&visit.sender.headers);
    redirect("/sign-in", Some(cookie))
}

fn redirect(to: &str, cookie: Option<String>) -> Answer {
    let mut response = warp::http::Response::builder()
        .status(StatusCode::SEE_OTHER)
        .header(LOCATION, to);
    if let Some(cookie) = cookie {
        response = response.header(SET_COOKIE, cookie);
    }
    // With a type, as every other answer has one.
    crate::route::typed("text/plain", response.body("").into_response())
}

fn page(form: &Form, refusal: Option<&str>) -> Page {
    let body = html! {
        form.card.sign-in method="post" action="/sign-in" {
            h1 { "Sign in" }
            // A password manager files the token under this name.
            input hidden name="user" value="rootward" autocomplete="username";
            label {
                "Token" input type="password" name="token" required autofocus autocomplete="current-password" placeholder="rw_…";
            }
            input type="hidden" name="next" value=(form.next());
            @if let Some(refusal) = refusal { p.error role="alert" { (refusal) } }
            button.primary { "Sign in" }
            p.faint {
                "No token? Whoever runs this server can make one that may " code { "read" } " or " code { "manage" } ":"
            }
            (parts::command("rootward token add NAME --scope read"))
        }
    };
    Page::new("Sign in", body)
}
