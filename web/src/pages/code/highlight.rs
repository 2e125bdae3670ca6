//! Colours source, on a thread of its own: a grammar is slow to load, and slow on some lines, and a
//! page must not wait for either.

use crate::pages::text::Text;
use maud::{Markup, html};
use parking_lot::Mutex;
use rootward_service::Digest;
use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Instant;
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

const MOST_WAITING: usize = 256;
/// Beyond this many excerpts, all are forgotten.
const MOST_KEPT: usize = 2000;
/// Each of the grammars' scopes that gets a colour, and its class. The first that fits counts.
const CLASSES: [(&str, &str); 9] = [
    ("comment", "comment"),
    ("string", "string"),
    ("constant", "constant"),
    ("keyword.operator", "operator"),
    ("keyword", "keyword"),
    ("storage", "keyword"),
    ("variable.function", "call"),
    ("support.function", "call"),
    ("entity.name.function", "call"),
];
/// An excerpt is nearly always from within a function.
const OPENING: &str = "void f() {\n";
/// Has a grammar compile the patterns that most code needs.
const WARM_UP: &str = "if (a->b[0] != 'c') { int *d = f(\"e\", sizeof(g)); return; } /* h */";

type Coloured = Arc<Vec<Markup>>;
type Kept = Mutex<HashMap<Digest, Coloured>>;

struct Job {
    key: Digest,
    extension: String,
    lines: Vec<String>,
    /// Dropped when the job is done.
    _done: Sender<()>,
}

#[derive(Default)]
pub struct Highlighter {
    kept: Arc<Kept>,
    jobs: OnceLock<SyncSender<Job>>,
}

impl Highlighter {
    /// A server that shows no page never pays for the grammars.
    pub fn warm_up(&self) {
        self.lines("a.c", &[WARM_UP.to_owned()], Instant::now());
    }

    /// `None` if they are not ready by the deadline. They then are for a later call.
    pub fn lines(&self, file: &str, lines: &[String], deadline: Instant) -> Option<Coloured> {
        let extension = file.rsplit('.').next().unwrap_or_default().to_owned();
        let key = Digest::of_parts(lines.iter().chain([&extension]));
        let known = || self.kept.lock().get(&key).cloned();
        known().or_else(|| {
            let (_done, wait) = mpsc::channel();
            let job = Job {
                key,
                extension,
                lines: lines.to_vec(),
                _done,
            };
            self.jobs.get_or_init(|| self.start()).try_send(job).ok()?;
            let _ = wait.recv_timeout(deadline.saturating_duration_since(Instant::now()));
            known()
        })
    }

    fn start(&self) -> SyncSender<Job> {
        let (jobs, waiting) = mpsc::sync_channel(MOST_WAITING);
        let kept = Arc::clone(&self.kept);
        // Without the thread, source stays plain.
        let _ = thread::Builder::new().spawn(move || work(waiting, &kept));
        jobs
    }
}

fn work(jobs: Receiver<Job>, kept: &Kept) {
    let grammars = SyntaxSet::load_defaults_newlines();
    for job in jobs {
        if kept.lock().contains_key(&job.key) {
            continue;
        }
        let coloured = colour(&grammars, &job.extension, &job.lines);
        let coloured = coloured.unwrap_or_else(|| plain(&job.lines));
        let mut kept = kept.lock();
        if kept.len() >= MOST_KEPT {
            kept.clear();
        }
        kept.insert(job.key, Arc::new(coloured));
    }
}

pub fn plain(lines: &[String]) -> Vec<Markup> {
    lines.iter().map(|line| html! { (Text(line)) }).collect()
}

fn colour(grammars: &SyntaxSet, extension: &str, lines: &[String]) -> Option<Vec<Markup>> {
    let (name, opening) = match extension {
        "rs" => ("Rust", "fn f() {\n"),
        "c" | "h" => ("C", OPENING),
        _ => ("C++", OPENING),
    };
    let classes = CLASSES.map(|(scope, class)| (Scope::new(scope).ok(), class));
    let class_of = |stack: &ScopeStack| {
        let is_within = |outer: Scope| stack.scopes.iter().any(|it| outer.is_prefix_of(*it));
        let found = classes
            .iter()
            .find(|(scope, _)| scope.is_some_and(is_within));
        found.map(|(_, class)| *class)
    };
    let mut parser = ParseState::new(grammars.find_syntax_by_name(name)?);
    let mut stack = ScopeStack::new();
    let mut colour_line = |line: &str| {
        let changes = parser.parse_line(line, grammars).ok()?;
        let mut pieces = Vec::new();
        for (text, change) in ScopeRegionIterator::new(&changes, line) {
            stack.apply(change).ok()?;
            let text = text.trim_end_matches('\n');
            pieces.extend((!text.is_empty()).then(|| (class_of(&stack), text)));
        }
        Some(html! {
            @for (class, text) in pieces {
                @if let Some(class) = class { span class=(class) { (Text(text)) } } @else { (Text(text)) }
            }
        })
    };
    colour_line(opening)?;
    if starts_in_comment(&lines.concat()) {
        colour_line("/*\n")?;
    }
    let lines = lines.iter().map(|line| colour_line(&format!("{line}\n")));
    lines.collect()
}

fn starts_in_comment(text: &str) -> bool {
    (text.split_once("*/")).is_some_and(|(before, _)| !before.contains("/*"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn source_gets_classes_and_stays_text() {
        let lines = ["a tail */", "return \"</span><b>\";"].map(str::to_owned);
        let later = Instant::now() + Duration::from_secs(600);
        let coloured = Highlighter::default().lines("x.c", &lines, later).unwrap();
        let [tail, code] = [0, 1].map(|index| coloured[index].clone().into_string());
        assert!(tail.starts_with("<span class=\"comment\">a tail"), "{tail}");
        assert!(
            code.starts_with("<span class=\"keyword\">return<"),
            "{code}"
        );
        assert!(
            code.contains("\"string\">&lt;/span&gt;&lt;b&gt;<"),
            "{code}"
        );
    }
}
