//! Headless Chromium, through the few WebDriver calls that the tests need.

use super::harness::{PATIENCE, Running, eventually, text};
use crate::workdir::Workdir;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1280,900",
];
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

pub struct Chromium {
    session: String,
    agent: ureq::Agent,
    _driver: Running,
}

impl Chromium {
    /// What it downloads goes to the folder's `downloads`.
    pub fn start(work: &Workdir) -> Self {
        Self::start_with(work, &[])
    }

    pub fn start_with(work: &Workdir, more_flags: &[String]) -> Self {
        let found = work.shell("command -v chromedriver >/dev/null && (command -v chromium || command -v chromium-browser)");
        assert_eq!(
            found.code,
            Some(0),
            "Chromium or its driver is missing; run `scripts/set-up test`"
        );
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("HOME", work.path(""));
        let mut driver = Running::start(command.stdout(Stdio::piped()).stderr(Stdio::null()));
        let lines = BufReader::new(driver.0.stdout.as_mut().unwrap()).lines();
        let port = lines.map_while(Result::ok).find_map(|line| {
            let port = line.split_once("successfully on port ")?.1;
            Some(port.trim_end_matches('.').to_owned())
        });
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false);
        let mut chromium = Self {
            session: format!("http://127.0.0.1:{}/session", port.unwrap()),
            agent: config.timeout_global(Some(PATIENCE)).build().into(),
            _driver: driver,
        };

        let mut flags = FLAGS.map(str::to_owned).to_vec();
        flags.extend_from_slice(more_flags);
        flags.push(format!(
            "--user-data-dir={}",
            work.path("profile").display()
        ));
        // Chromium's sandbox refuses to run as root.
        if work.path("").metadata().unwrap().uid() == 0 {
            flags.push("--no-sandbox".to_owned());
        }
        let options = json!({
            "binary": found.stdout.trim(),
            "args": flags,
            "prefs": {"download.default_directory": work.path("downloads")},
        });
        let wanted =
            json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}});
        let session = chromium.call("", json!({"capabilities": {"alwaysMatch": wanted}}));
        chromium.session += &format!("/{}", text(&session.unwrap()["sessionId"]));
        chromium
    }

    fn call(&self, path: &str, body: Value) -> Result<Value, Value> {
        let request = self.agent.post(format!("{}{path}", self.session));
        let mut response = request.send(body.to_string()).unwrap();
        let answer = response.body_mut().read_to_vec().unwrap();
        let value = serde_json::from_slice::<Value>(&answer).unwrap()["value"].take();
        match response.status().is_success() {
            true => Ok(value),
            false => Err(value),
        }
    }

    pub fn open(&self, url: &str) {
        self.call("/url", json!({"url": url})).unwrap();
    }

    /// Presses the browser's Back button.
    pub fn back(&self) {
        self.call("/back", json!({})).unwrap();
    }

    /// Gives pages a screen of this width.
    pub fn resize(&self, width: u32) {
        let screen =
            json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": screen});
        self.call("/goog/cdp/execute", command).unwrap();
    }

    /// Runs the body of a function in the page.
    pub fn run(&self, script: &str, arguments: Value) -> Value {
        let call = json!({"script": script, "args": arguments});
        self.call("/execute/sync", call).unwrap()
    }

    /// Tries until it works: the element may be yet to come, or be replaced meanwhile.
    fn act(&self, selector: &str, action: &str, body: &Value) {
        eventually(selector, || {
            let query = json!({"using": "css selector", "value": selector});
            let element = text(&self.call("/element", query).ok()?[ELEMENT]);
            (self.call(&format!("/element/{element}/{action}"), body.clone())).ok()
        });
    }

    pub fn click(&self, selector: &str) {
        self.act(selector, "click", &json!({}));
    }

    /// Clicks, lets `between` wait for the page, and clicks the same spot as a double click's second half.
    pub fn double_click(&self, selector: &str, between: impl FnOnce()) {
        let script = "const box = document.querySelector(arguments[0]).getBoundingClientRect(); \
            return [box.x + box.width / 2, box.y + box.height / 2]";
        let spot = self.run(script, json!([selector]));
        let click = |count: u32| {
            for kind in ["mousePressed", "mouseReleased"] {
                let event = json!({"type": kind, "x": spot[0], "y": spot[1], "button": "left", "clickCount": count});
                let command = json!({"cmd": "Input.dispatchMouseEvent", "params": event});
                self.call("/goog/cdp/execute", command).unwrap();
            }
        };
        click(1);
        between();
        click(2);
    }

    /// Those that scripts cannot see too.
    pub fn cookies(&self) -> Value {
        let command = json!({"cmd": "Network.getCookies", "params": {}});
        self.call("/goog/cdp/execute", command).unwrap()["cookies"].take()
    }

    pub fn type_into(&self, selector: &str, keys: &str) {
        self.act(selector, "value", &json!({"text": keys}));
    }

    /// Waits until there are so many elements, and one's text holds the phrase. Returns their texts.
    #[track_caller]
    pub fn wait_for(&self, count: usize, selector: &str, phrase: &str) -> Vec<String> {
        let script = "return document.readyState === 'complete' ? \
            [...document.querySelectorAll(arguments[0])].map((it) => it.textContent) : []";
        eventually(&format!("{count} of {selector} with {phrase:?}"), || {
            let texts = self.call(
                "/execute/sync",
                json!({"script": script, "args": [selector]}),
            );
            let texts: Vec<String> = serde_json::from_value(texts.ok()?).ok()?;
            (texts.len() == count && texts.iter().any(|it| it.contains(phrase))).then_some(texts)
        })
    }

    /// What the console has shown since the last call.
    pub fn console(&self) -> Value {
        self.call("/se/log", json!({"type": "browser"})).unwrap()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        let _ = self.agent.delete(&self.session).call();
    }
}
