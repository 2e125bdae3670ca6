//! The browser loses nothing and claims nothing false, in real Chromium. One server and one browser
//! serve all the parts, since starting them takes longest.

use super::harness::{Running, Server, eventually, text};
use super::pages::markup_workdir;
use super::webdriver::Chromium;
use super::workers::nats::Nats;
use crate::workdir::Workdir;
use rootward_feedback::Strategy;
use rootward_feedback::campaign::{Campaign, Settings};
use rootward_fuzzer_bridge::Instance;
use rootward_service::{Queue, QueueOptions, Service};
use serde_json::{Value, json};
use std::fs::File;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

const STATE: &str = "#heading .meta .tag:not(.doubt)";
/// Counts the page's changes as they are sent. With an argument, only so many get an answer.
const WATCH_POSTS: &str = "
    const [send, answered] = [fetch, arguments[0] ?? Infinity];
    window.posts = 0;
    window.fetch = (path, request) =>
        request?.method === 'POST' && ++window.posts > answered ? new Promise(() => {}) : send(path, request);";
const DROP_THREE: &str = "
    const dataTransfer = new DataTransfer();
    ['a', 'b', 'c'].forEach((name) => dataTransfer.items.add(new File(['n1'], name)));
    document.querySelector('main').dispatchEvent(new DragEvent('drop', {dataTransfer, bubbles: true, cancelable: true}));";
/// WebDriver answers the browser's own question unseen, so the page is asked as the browser would.
const OBJECTS_TO_LEAVING: &str =
    "return !dispatchEvent(new Event('beforeunload', {cancelable: true}))";

struct Scene {
    page: Chromium,
    server: Server,
    /// Stores inputs, and triages none.
    queue: Arc<Queue>,
    work: Workdir,
}

#[test]
fn nothing_is_lost_hidden_or_misstated() {
    let work = markup_workdir();
    let options = QueueOptions {
        jobs: 0,
        max_queued: 100,
        min_free: 0,
        worker: Box::new(|| unreachable!()),
    };
    let service = Service::open(&work.path(".rootward")).unwrap();
    let queue = Arc::new(Queue::start(Arc::new(service), options, |_| {}).unwrap());
    for (number, input) in ["n1", "d0", "oA"].into_iter().enumerate() {
        let name = format!("out/default/crashes/id:00000{number}");
        work.write(&name, input);
        // A file that is too new may not be whole yet.
        File::open(work.path(name))
            .unwrap()
            .set_modified(UNIX_EPOCH)
            .unwrap();
    }
    let stopped = open_campaign(&work, &queue).close().unwrap();
    assert_eq!((stopped.counts.pending, stopped.counts.bugs), (3, 0));

    let nats = Nats::start("");
    let server = Server::start(&work, &format!("--jobs 1 --nats {}", nats.address));
    let page = Chromium::start(&work);
    server.drain();
    let line = format!("worker --name rack-3 --cache cache --nats {}", nats.address);
    let worker = Running::start(&mut work.command(&line));
    let bugs = server.api("targets/app/bugs")["bugs"].take();
    let [null, zero, severe] =
        ["null-dereference", "division-by-zero", "out-of-bounds"].map(|kind| {
            let mut bugs = bugs.as_array().unwrap().iter();
            text(&bugs.find(|bug| bug["kind"] == kind).unwrap()["id"])
        });
    let scene = Scene {
        page,
        server,
        queue,
        work,
    };
    scene.open("/");
    scene.page.wait_for(1, "#workers td.main", "rack-3");
    drop(worker);

    scene.open(&format!("/campaigns/{}", stopped.id));
    scene.page.wait_for(3, "#found a", "Division by zero");
    scene.a_double_click_ignores_once(&zero);
    scene.a_merge_hides_nothing_and_is_undone_whole(&zero, &severe, &stopped.id);
    scene.selected_text_pauses_the_page_visibly(&null);
    scene.an_upload_is_not_left_in_silence();
    scene.a_campaign_that_does_not_answer_says_so(&stopped.id);
    scene.a_note_outlasts_a_change_of_state_and_the_sign_in(&null);

    scene.open("/");
    scene
        .page
        .wait_for(1, "#workers .lost", "rack-3 died or was cut off");
}

fn open_campaign(work: &Workdir, queue: &Arc<Queue>) -> Campaign {
    let mut settings = Settings::default();
    settings.strategy = Strategy::Off;
    let target = "app".parse().unwrap();
    let opened = Campaign::open(
        Arc::clone(queue),
        &target,
        &work.path("out"),
        None,
        settings,
    );
    let mut campaign = opened.unwrap();
    campaign.add(Instance::new(&work.path("out/default")));
    campaign
}

impl Scene {
    fn open(&self, path: &str) {
        self.page
            .open(&format!("http://{}{path}", self.server.address));
        self.page.wait_for(1, "#connection", "Live");
    }

    fn value_of(&self, script: &str) -> Value {
        self.page.run(script, json!([]))
    }

    fn a_double_click_ignores_once(&self, bug: &str) {
        self.open(&format!("/bugs/{bug}"));
        self.value_of(WATCH_POSTS);
        self.page.double_click("[value=ignored]", || {
            self.page.wait_for(1, STATE, "Ignored");
        });
        assert_eq!(self.value_of("return posts"), 1);
    }

    fn a_merge_hides_nothing_and_is_undone_whole(
        &self,
        ignored: &str,
        severe: &str,
        campaign: &str,
    ) {
        let page = &self.page;
        let cause = page.wait_for(1, "#heading h1", "");
        page.click("[data-opens=merge-dialog]");
        page.type_into("#merge input[placeholder]", &format!("{severe}\n"));
        page.wait_for(
            1,
            "#together .reasons",
            "1 crash came from bugs that were merged in",
        );
        page.wait_for(1, STATE, "Open");
        assert_eq!(page.wait_for(1, "#heading h1", ""), cause);
        page.wait_for(1, "#together .fan li", "");

        self.open(&format!("/campaigns/{campaign}"));
        page.wait_for(1, "#progress .figures", "2 bugs");
        self.open(&format!("/bugs/{ignored}"));
        page.click("#history button");
        page.wait_for(1, "#heading .name", severe);
        page.wait_for(1, STATE, "Open");
        assert_eq!(
            self.server.api(&format!("bugs/{ignored}"))["state"],
            "ignored"
        );
    }

    fn selected_text_pauses_the_page_visibly(&self, bug: &str) {
        self.open(&format!("/bugs/{bug}"));
        self.value_of("getSelection().selectAllChildren(document.querySelector('#heading h1'))");
        self.work.run(&format!("mark {bug} ignored")).ok();
        self.page
            .wait_for(1, "#connection", "Paused while text is selected");
        assert_ne!(self.value_of("return getSelection().toString()"), "");
        self.value_of("getSelection().removeAllRanges()");
        self.page.wait_for(1, STATE, "Ignored");
        self.page.wait_for(1, "#connection", "Live");
    }

    fn an_upload_is_not_left_in_silence(&self) {
        self.open("/targets/app");
        self.value_of(DROP_THREE);
        self.page.wait_for(1, "#toast", "Sent 3 inputs");
        assert_eq!(self.value_of(OBJECTS_TO_LEAVING), false);
        self.page.run(WATCH_POSTS, json!([1]));
        self.value_of(DROP_THREE);
        self.page.wait_for(1, "#toast", "Uploading 2 of 3");
        assert_eq!(self.value_of(OBJECTS_TO_LEAVING), true);
        self.open("/");
        self.page.wait_for(1, "#toast", "stopped at 1 of 3 files");
    }

    /// This process holds the campaign and never steps it, as a suspended `fuzz` would.
    fn a_campaign_that_does_not_answer_says_so(&self, id: &str) {
        let (page, stuck) = (&self.page, open_campaign(&self.work, &self.queue));
        let records = self
            .queue
            .service()
            .collection(&stuck.status().target, "campaigns");
        let report = |updated: u64| {
            let key = format!("status/{id}");
            let mut status: Value = records.get(&key).unwrap().unwrap();
            status["model"] =
                json!({"trained": 0, "crashes": 0, "clean": 0, "sets": [], "scores": []});
            (status["phase"], status["strategy"]) = ("fuzzing".into(), "3-a".into());
            status["updated"] = updated.into();
            records.put(&key, &status).unwrap();
        };
        report(UNIX_EPOCH.elapsed().unwrap().as_secs() + 3600);
        self.open(&format!("/campaigns/{id}"));
        page.wait_for(
            1,
            "#about",
            "Strategy 3-a. Mutates the entries that run like past crashes",
        );
        page.wait_for(
            1,
            "#progress a[href='#word-fuzzers-queue']",
            "in the fuzzer's queue",
        );
        for word in ["fuzzers-queue", "triage-queue", "gate", "veto"] {
            page.wait_for(1, &format!("#word-{word} dd"), "fuzzer");
        }
        page.click("#switch button:enabled");
        page.wait_for(1, "#switch", "has not made it yet");

        report(1);
        page.wait_for(1, "#about .tag", "Stalled");
        drop(stuck);
        page.wait_for(1, "#about .tag", "Stopped");
        page.wait_for(1, "#switch", "resume it first");
    }

    fn a_note_outlasts_a_change_of_state_and_the_sign_in(&self, bug: &str) {
        let (page, typed) = (
            &self.page,
            "return document.querySelector('#note textarea').value",
        );
        self.open(&format!("/bugs/{bug}"));
        page.type_into("#note textarea", "by commit 12ab");
        page.click("[value=fixed]");
        page.wait_for(1, "#history .note", "by commit 12ab");
        page.wait_for(1, STATE, "Fixed");
        eventually("an empty field", || {
            (self.value_of(typed) == "").then_some(())
        });

        page.type_into("#note textarea", "half a thought");
        let token = self.work.run("token add person --scope manage");
        page.type_into("[name=token]", &format!("{}\n", token.ok().trim()));
        page.wait_for(1, "#connection", "Live");
        assert_eq!(self.value_of(typed), "half a thought");
        page.click("#note button");
        page.wait_for(2, "#history .note", "half a thought");
    }
}
