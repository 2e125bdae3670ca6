//! What every page has around it.

use super::text::{Prose, Text, sentence};
use super::{Visit, assets, parts};
use crate::access::Caller;
use crate::problem::Problem;
use maud::{DOCTYPE, Markup, html};
use rootward_service::{Scope, TargetName};
use warp::Reply;
use warp::http::header::{CONTENT_SECURITY_POLICY, REFERRER_POLICY};
use warp::http::{HeaderValue, StatusCode};
use warp::reply::Response;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
/// Keeps times such as "5 min ago" true while nothing happens.
const IDLE_REFRESH_SECONDS: u32 = 60;

/// The link in the navigation that a page belongs under.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Overview,
    Bugs,
    Inputs,
    Campaigns,
}

/// One page's own part. Elements in it with an `id` and `data-live` are kept up to date.
pub struct Page {
    title: String,
    body: Markup,
    section: Option<Section>,
    target: Option<TargetName>,
    refresh_seconds: u32,
    status: StatusCode,
}

impl Page {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        Self {
            title: title.into(),
            body,
            section: None,
            target: None,
            refresh_seconds: IDLE_REFRESH_SECONDS,
            status: StatusCode::OK,
        }
    }

    pub fn under(mut self, section: Section) -> Self {
        self.section = Some(section);
        self
    }

    /// Adds the target's links, and sends it the files that are dropped on the page.
    pub fn of(mut self, target: &TargetName) -> Self {
        self.target = Some(target.clone());
        self
    }

    /// For what changes with no event to say so.
    pub fn refreshed_every(mut self, seconds: u32) -> Self {
        self.refresh_seconds = seconds;
        self
    }

    /// For a page that shows something under way, whose end no event announces.
    pub fn changing(self, is_changing: bool) -> Self {
        match is_changing {
            true => self.refreshed_every(1),
            false => self,
        }
    }

    pub fn with_status(mut self, status: StatusCode) -> Self {
        self.status = status;
        self
    }

    pub fn failure(problem: &Problem) -> Self {
        let title = match problem.status {
            StatusCode::NOT_FOUND => "Not found",
            status if status.is_client_error() => "This address is wrong",
            _ => "The server cannot show this",
        };
        let advice = html! {
            p { (Prose(&sentence(&problem.message))) "." }
            @if problem.status.is_server_error() {
                p { "Reload the page. If it fails again, the server's log says more." }
            }
            a.button href="/" { "Go to the overview" }
        };
        let body = html! { .card { (parts::empty(title, advice)) } };
        Self::new(title, body).with_status(problem.status)
    }

    /// `caller` is `None` for someone who has not been let in.
    pub(super) fn respond(self, visit: &Visit, caller: Option<&Caller>) -> Response {
        let html = self.document(visit.theme(), caller).into_string();
        let mut response = warp::reply::html(html).into_response();
        *response.status_mut() = self.status;
        response.headers_mut().extend([
            (CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY)),
            (REFERRER_POLICY, HeaderValue::from_static("same-origin")),
        ]);
        response
    }

    fn document(&self, theme: Option<&str>, caller: Option<&Caller>) -> Markup {
        let is_live = caller.is_some() && self.status.is_success();
        let refresh = is_live.then_some(self.refresh_seconds);
        let may_upload = caller.is_some_and(|caller| caller.may(Scope::Upload));
        let upload = self.target.as_ref().filter(|_| may_upload);
        html! {
            (DOCTYPE)
            html lang="en" data-theme=[theme] {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (Text(&self.title).plain()) " · Rootward" }
                    link rel="icon" href=(assets::url("icon.svg"));
                    link rel="stylesheet" href=(assets::url("style.css"));
                    script type="module" src=(assets::url("main.js")) {}
                }
                body data-refresh=[refresh] data-target=[&self.target] data-drop=[upload] {
                    a.skip href="#content" { "Skip to the content" }
                    header.top {
                        a.brand href="/" { img src=(assets::url("icon.svg")) alt=""; "Rootward" }
                        @if caller.is_some() { (self.navigation()) }
                        .tools {
                            @if is_live { span #connection role="status" {} }
                            @if let Some(target) = upload { (parts::upload_button(target)) }
                            button #theme .quiet type="button" title="Switch between light and dark" aria-label="Switch between light and dark" {
                                svg viewBox="0 0 16 16" aria-hidden="true" {
                                    circle cx="8" cy="8" r="6.25" fill="none" stroke="currentColor" stroke-width="1.5" {}
                                    path d="M8 2a6 6 0 0 1 0 12z" fill="currentColor" {}
                                }
                            }
                            @if let Some(caller) = caller { (identity(caller)) }
                        }
                    }
                    noscript {
                        p.notice { "Live updates and actions need JavaScript. Everything can be read without it." }
                    }
                    main #content { (self.body) }
                    #toast role="status" {}
                }
            }
        }
    }

    fn navigation(&self) -> Markup {
        let link = |section, href: &str, words: &str| {
            let current = (self.section == Some(section)).then_some("page");
            html! { a href=(href) aria-current=[current] { (words) } }
        };
        html! {
            nav aria-label="Sections" {
                (link(Section::Overview, "/", "Overview"))
                @if let Some(target) = &self.target {
                    span.place { (target) }
                    (link(Section::Bugs, &format!("/targets/{target}"), "Bugs"))
                    (link(Section::Inputs, &format!("/targets/{target}/inputs"), "Inputs"))
                    (link(Section::Campaigns, &format!("/targets/{target}/campaigns"), "Campaigns"))
                }
            }
        }
    }
}

/// Who the server takes the reader for, and what that allows.
fn identity(caller: &Caller) -> Markup {
    html! {
        @match caller {
            Caller::Owner => {
                span #who title="This server has no tokens, so it lets in the user who runs it" {
                    strong { "Owner" } " " span { "no sign-in needed" }
                }
            }
            Caller::Bearer(token) | Caller::SignedIn(token) => {
                span #who {
                    span.unseen { "Signed in as " }
                    strong { (Text(&token.name)) } " " span { "may " (token.scope.name()) }
                }
            }
        }
        @if let Caller::SignedIn(_) = caller {
            form method="post" action="/sign-out" { button.quiet { "Sign out" } }
        }
    }
}
