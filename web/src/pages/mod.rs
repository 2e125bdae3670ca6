//! The root-cause browser: pages rendered on the server. `docs/browser.md` is its manual.
//!
//! A page is a function from a [`View`] to a [`Page`]. It only reads: its buttons call the API.
//! Markup comes from maud alone, which escapes all text, and holds no inline script or style.

mod assets;
mod block;
mod bug;
mod bugs;
mod bytes;
mod campaigns;
mod chart;
mod check;
mod code;
mod contrast;
mod crash;
mod inputs;
mod layout;
mod list_links;
mod overview;
mod parts;
mod repeat;
mod sign_in;
mod slice;
mod story;
mod text;
mod words;
mod workers;

pub use bugs::listed_bugs;
pub use layout::{Page, Section};

use crate::access::Caller;
use crate::app::App;
use crate::body::body;
use crate::params::{Query, query};
use crate::problem::Problem;
use crate::route::{Answer, Route, any_of, get};
use crate::sender::{Sender, sender};
use crate::sessions;
use rootward_service::{Disassembler, Scope, Service, shell};
use std::sync::Arc;
use warp::filters::BoxedFilter;
use warp::http::StatusCode;
use warp::http::header::ACCEPT;
use warp::path::FullPath;
use warp::{Filter, path};

/// Every page. The last route takes any path, so these go after all others.
#[rustfmt::skip]
pub fn routes(app: &Arc<App>) -> Route {
    let visitor = visitor(app, Browser::start(app));
    let visit = || get().and(visitor.clone());
    let post = || warp::post().and(visitor.clone());
    any_of([
        path::end().and(visit()).then(|it: Visit| it.show(overview::page)).boxed(),
        path!("targets" / String).and(visit()).then(|name, it: Visit| it.show_one(name, bugs::page)).boxed(),
        path!("targets" / String / "inputs").and(visit()).then(|name, it: Visit| it.show_one(name, inputs::page)).boxed(),
        path!("bugs" / String).and(visit()).then(|id, it: Visit| it.show_one(id, bug::page)).boxed(),
        path!("crashes" / String).and(visit()).then(|id, it: Visit| it.show_one(id, crash::page)).boxed(),
        path!("targets" / String / "campaigns").and(visit()).then(|name, it: Visit| it.show_one(name, campaigns::list)).boxed(),
        path!("campaigns" / String).and(visit()).then(|id, it: Visit| it.show_one(id, campaigns::page)).boxed(),
        path!("sign-in").and(visit()).then(sign_in::form).boxed(),
        path!("sign-in").and(post()).and(body()).then(sign_in::enter).boxed(),
        path!("sign-out").and(post()).map(sign_in::leave).boxed(),
        path!("assets" / String / String).and(get()).map(assets::serve).boxed(),
        not_found(visitor.clone()),
    ])
}

/// Tells a person at a browser that there is no such page. Programs get the API's error.
fn not_found(visitor: BoxedFilter<(Visit,)>) -> Route {
    let by_person = |visit: Visit| async {
        let accept = visit.sender.headers.get(ACCEPT);
        let wants_html = accept.is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
        match wants_html && visit.is_get && !visit.path.as_str().starts_with("/api/") {
            true => Ok(visit),
            false => Err(warp::reject()),
        }
    };
    let show = |it: Visit| it.show(|_| Err(Problem::not_found("there is no such page")));
    visitor.and_then(by_person).then(show).boxed()
}

/// What the pages keep between requests.
#[derive(Default)]
struct Browser {
    inputs: inputs::Indexes,
    highlighter: code::Highlighter,
    disassembler: Disassembler,
}

impl Browser {
    /// Does in the background what would make the first pages slow.
    fn start(app: &Arc<App>) -> Arc<Self> {
        let browser = Arc::new(Self::default());
        let (app, shared) = (Arc::clone(app), Arc::clone(&browser));
        // Whatever fails here is tried again by the page that needs it, which can then say why.
        let warm = move || {
            drop(app.headlines.warm_up());
            drop(shared.inputs.warm_up(app.service()));
        };
        let _ = std::thread::Builder::new().spawn(warm);
        browser
    }
}

/// A request for a page, from someone who has not been let in yet.
pub struct Visit {
    app: Arc<App>,
    browser: Arc<Browser>,
    is_get: bool,
    path: FullPath,
    query: Query,
    sender: Sender,
}

fn visitor(app: &Arc<App>, browser: Arc<Browser>) -> BoxedFilter<(Visit,)> {
    let app = Arc::clone(app);
    let request = warp::method().and(path::full()).and(query());
    let visit = move |method: warp::http::Method, path, query, sender| Visit {
        app: Arc::clone(&app),
        browser: Arc::clone(&browser),
        is_get: method.is_safe(),
        path,
        query,
        sender,
    };
    request.and(sender()).map(visit).boxed()
}

impl Visit {
    /// Makes a page for a caller who may read, on a thread that may block. Others get to sign in.
    pub async fn show(
        self,
        make: impl FnOnce(&View<'_>) -> Result<Page, Problem> + Send + 'static,
    ) -> Answer {
        let app = Arc::clone(&self.app);
        app.blocking(move |app| {
            let caller = match app.access.identify(app.service(), &self.sender) {
                Ok(caller) if caller.may(Scope::Read) => caller,
                Err(problem) if problem.status != StatusCode::UNAUTHORIZED => {
                    return Ok(Page::failure(&problem).respond(&self, None));
                }
                _ => return sign_in::ask(&self),
            };
            self.browser.highlighter.warm_up();
            let view = View {
                app,
                browser: &self.browser,
                query: &self.query,
                caller: &caller,
            };
            let page = make(&view).unwrap_or_else(|problem| Page::failure(&problem));
            Ok(page.respond(&self, Some(&caller)))
        })
        .await
    }

    /// The same, for a page about the thing that a segment of its path names.
    pub async fn show_one(
        self,
        name: String,
        make: fn(&View<'_>, &str) -> Result<Page, Problem>,
    ) -> Answer {
        self.show(move |view| make(view, &name)).await
    }

    /// The theme that this browser chose over its system's.
    fn theme(&self) -> Option<&'static str> {
        let chosen = sessions::cookie(&self.sender.headers, "rootward-theme")?;
        (["light", "dark"].into_iter()).find(|theme| theme.as_bytes() == chosen)
    }
}

/// What a page is made from.
pub struct View<'a> {
    pub app: &'a App,
    browser: &'a Browser,
    pub query: &'a Query,
    caller: &'a Caller,
}

impl View<'_> {
    pub fn service(&self) -> &Service {
        self.app.service()
    }

    /// Whether to offer what takes this scope.
    pub fn may(&self, scope: Scope) -> bool {
        self.caller.may(scope)
    }

    /// A command to copy, which reaches this store from any folder.
    pub fn command(&self, words: &str) -> String {
        let store = shell::quote(self.service().store_path());
        match words.split_once(" -- ") {
            Some((ours, theirs)) => format!("rootward {ours} --store {store} -- {theirs}"),
            None => format!("rootward {words} --store {store}"),
        }
    }
}
