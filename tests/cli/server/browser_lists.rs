//! The lists, and the way from them to a bug's picture and archive, in real Chromium.

use super::harness::{Server, eventually, text};
use super::pages::{markup_workdir, triage};
use super::webdriver::Chromium;
use crate::workdir::{Workdir, each};
use serde_json::{Value, json};

const BUGS: &str = "#bugs tbody tr";
const INPUTS: &str = "#inputs td.main";
/// Control-A, and Backspace.
const ERASE: &str = "\u{e009}a\u{e000}\u{e003}";

struct Scene {
    page: Chromium,
    server: Server,
    work: Workdir,
}

#[test]
fn the_lists_follow_the_reader() {
    let work = markup_workdir();
    let bugs = triage(&work, &["n1-long", "n2", "d0-x", "oA-the-longest"]);
    let [cleared, zero, severe] =
        ["null-dereference", "division-by-zero", "out-of-bounds"].map(|kind| {
            let mut bugs = bugs.as_array().unwrap().iter();
            text(&bugs.find(|bug| bug["kind"] == kind).unwrap()["id"])
        });
    let scene = Scene {
        server: Server::start(&work, "--jobs 0"),
        page: Chromium::start(&work),
        work,
    };
    scene.back_undoes_each_filter_and_the_export_follows(&cleared);
    scene.a_new_kind_joins_the_filter();
    scene.inputs_are_sorted_searched_and_lead_to_their_bug(&severe);
    scene.the_picture_fits_and_the_archive_comes(&severe);
    scene.ticks_outlast_a_search_and_a_sort(&zero, &cleared);
    assert_eq!(scene.page.console(), json!([]));
}

impl Scene {
    fn open(&self, path: &str) {
        (self.page).open(&format!("http://{}{path}", self.server.address));
        self.page.wait_for(1, "#connection", "Live");
    }

    fn value_of(&self, script: &str) -> Value {
        self.page.run(&format!("return {script}"), json!([]))
    }

    /// The query, and what the search and the kind's filter show.
    fn filters(&self) -> Value {
        self.value_of("[location.search, ...['search', 'kind'].map((id) => document.getElementById(id).value)]")
    }

    fn exported(&self) -> Value {
        let link = self
            .value_of("document.querySelector('#export [download$=json]').getAttribute('href')");
        self.server.get(&text(&link)).json(200)["bugs"].take()
    }

    fn back_undoes_each_filter_and_the_export_follows(&self, cleared: &str) {
        let page = &self.page;
        self.open("/targets/app");
        page.wait_for(1, "#who", "Owner");
        page.click("#kind [value=null-dereference]");
        page.wait_for(1, BUGS, "Null dereference");
        assert_eq!(each(&self.exported(), "id"), [cleared]);
        // Typed with a pause, in which the list follows.
        page.type_into("#search", "pix");
        eventually("the search", || {
            (self.filters()[0] == "?q=pix&kind=null-dereference").then_some(())
        });
        page.type_into("#search", "ies");
        page.wait_for(1, "#bugs h2", "No bug matches");
        assert_eq!(self.exported(), json!([]));

        page.back();
        page.wait_for(1, BUGS, "Null dereference");
        assert_eq!(
            self.filters(),
            json!(["?kind=null-dereference", "", "null-dereference"])
        );
        page.back();
        page.wait_for(3, BUGS, "Division by zero");
        assert_eq!(self.filters(), json!(["", "", ""]));

        // The list leaves closed bugs out unasked, and so does its export.
        self.work.run(&format!("mark {cleared} ignored")).ok();
        page.wait_for(1, "#export", "2 bugs");
        assert_eq!(each(&self.exported(), "state"), ["open"; 2]);
        self.work.run(&format!("mark {cleared} open")).ok();
    }

    fn a_new_kind_joins_the_filter(&self) {
        self.page.click("#kind [value=division-by-zero]");
        self.page.wait_for(1, BUGS, "Division by zero");
        triage(&self.work, &["f"]);
        self.page.wait_for(5, "#kind option", "Use after free");
        assert_eq!(self.filters()[2], "division-by-zero");
    }

    fn inputs_are_sorted_searched_and_lead_to_their_bug(&self, severe: &str) {
        let page = &self.page;
        self.open("/targets/app/inputs");
        page.click("th a[href*='sort=size']");
        page.wait_for(1, "th[aria-sort=ascending]", "Size");
        let by_size = ["f", "n2", "d0-x", "n1-long", "oA-the-longest"];
        assert_eq!(page.wait_for(5, INPUTS, ""), by_size);
        page.click("th[aria-sort] a");
        page.wait_for(1, "th[aria-sort=descending]", "Size");
        // By its bug's cause, and then by its name too.
        page.type_into("#search", "PIXELS");
        assert_eq!(page.wait_for(2, INPUTS, ""), ["n1-long", "n2"]);
        page.type_into("#search", &format!("{ERASE}long"));
        page.wait_for(2, INPUTS, "oA-the-longest");
        page.click("#inputs tbody tr:first-child .result a");
        page.wait_for(1, "#heading .name", severe);
        page.back();
        page.wait_for(2, INPUTS, "oA-the-longest");
        assert_eq!(
            self.value_of("document.getElementById('search').value"),
            "long"
        );
    }

    fn the_picture_fits_and_the_archive_comes(&self, severe: &str) {
        let page = &self.page;
        self.open(&format!("/bugs/{severe}"));
        assert_eq!(page.wait_for(1, "#slice mark", ""), ["A"]);
        assert_eq!(page.wait_for(1, "#input .line mark", ""), ["A"]);
        page.wait_for(1, "#state-why", "“Reopen” is off: the bug is open already");
        let dangling = "[...document.querySelectorAll('main a[href^=\"#\"]')]
            .map((it) => it.hash).filter((it) => !document.querySelector(it))";
        assert_eq!(self.value_of(dangling), json!([]));
        // Each box of the chain lies beyond the one before: below it on a phone, and else to its right.
        for (width, start, end) in [(360, "top", "bottom"), (1280, "left", "right")] {
            page.resize(width);
            let boxes = "[...document.querySelectorAll('.chain .node')].map((it) => it.getBoundingClientRect())";
            let script =
                format!("{boxes}.slice(1).map((it, index) => it.{start} > {boxes}[index].{end})");
            let are_apart = self.value_of(&script);
            assert!(are_apart[0] == true && !are_apart.as_array().unwrap().contains(&json!(false)));
            assert!(
                self.value_of("document.documentElement.scrollWidth")
                    .as_u64()
                    <= Some(width.into())
            );
        }

        page.click("#archive");
        let archive = format!("downloads/{severe}.tar.gz");
        eventually("the archive", || {
            self.work.path(&archive).exists().then_some(())
        });
        let contents = self.work.shell(&format!("tar -xzOf {archive}"));
        assert!(contents.ok().contains("oA-the-longest") && contents.ok().contains(severe));
    }

    fn ticks_outlast_a_search_and_a_sort(&self, zero: &str, cleared: &str) {
        let page = &self.page;
        self.open("/targets/app");
        page.wait_for(1, "#merge:has(button:disabled)", "Tick two or more bugs");
        page.click(&format!("#{zero} input"));
        page.type_into("#search", "pixels");
        page.wait_for(
            1,
            "#merge:has(button:disabled)",
            "1 ticked, 1 of them not in view",
        );
        page.click(&format!("#{cleared} input"));
        page.click("th a[href*='sort=crashes']");
        page.wait_for(1, "th[aria-sort]", "Crashes");
        page.type_into("#search", ERASE);
        page.wait_for(2, "#bugs tr:has(:checked)", "Division by zero");
        page.type_into("#search", "freed");
        page.wait_for(
            1,
            "#merge",
            &format!("2 ticked, 2 of them not in view. They go into {zero}."),
        );
        page.click("#merge [data-needs-ticks]");
        page.wait_for(1, "#heading .name", zero);
        assert_eq!(
            self.server.api(&format!("bugs/{zero}"))["merged"],
            json!([cleared])
        );

        self.open("/targets/app");
        assert_eq!(
            page.wait_for(1, "#merge [role=status]", ""),
            ["Tick two or more bugs to merge them."]
        );
    }
}
