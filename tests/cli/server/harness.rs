//! A running server, and a client of it.

use crate::workdir::{Workdir, assert_has};
use serde_json::Value;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};
use ureq::http::{HeaderMap, Request};

/// Only a test that has failed waits this long.
pub const PATIENCE: Duration = Duration::from_secs(180);
pub const CRASHES: &str = "/api/v1/targets/app/crashes";

/// A folder whose `app` is a target.
pub fn workdir() -> Workdir {
    let work = Workdir::new();
    work.run("target add app --timeout 600 -- ./app @@").ok();
    work
}

#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(50));
    }
}

/// A process that gets SIGKILL when this is dropped.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Server {
    pub process: Running,
    pub client: Client,
}

impl Server {
    /// Its warnings go to the folder's `log`.
    pub fn start(work: &Workdir, options: &str) -> Self {
        Self::start_at(work, "127.0.0.1:0", options)
    }

    pub fn start_at(work: &Workdir, address: &str, options: &str) -> Self {
        Self::launch(work, &format!("serve --listen {address} {options}"))
    }

    /// By any command line that serves.
    pub fn launch(work: &Workdir, line: &str) -> Self {
        Self::spawn(work, work.command(line))
    }

    pub fn spawn(work: &Workdir, mut command: Command) -> Self {
        let log = File::options()
            .append(true)
            .create(true)
            .open(work.path("log"));
        let mut process = Running::start(command.stderr(log.unwrap()));
        let mut line = String::new();
        let mut stdout = BufReader::new(process.0.stdout.as_mut().unwrap());
        stdout.read_line(&mut line).unwrap();
        let address = line.trim().strip_prefix("Listening on http://");
        let address = address.unwrap_or_else(|| panic!("it did not start: {}", log_of(work)));
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .max_idle_age(Duration::from_secs(5))
            .timeout_global(Some(PATIENCE));
        let client = Client {
            address: address.to_owned(),
            agent: config.build().into(),
        };
        Self { process, client }
    }

    /// The ids of its worker processes.
    pub fn workers(&self) -> Vec<i32> {
        let mut workers = children(self.process.0.id() as i32);
        workers.retain(|id| read(format!("/proc/{id}/cmdline")).contains("serve-worker"));
        workers
    }
}

pub fn children(parent: i32) -> Vec<i32> {
    let is_child =
        |id: &i32| read(format!("/proc/{id}/status")).contains(&format!("PPid:\t{parent}\n"));
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter(is_child).collect()
}

/// A process may end while it is being read.
fn read(path: String) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

impl std::ops::Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

pub fn log_of(work: &Workdir) -> String {
    fs::read_to_string(work.path("log")).unwrap()
}

#[derive(Clone)]
pub struct Client {
    pub address: String,
    agent: ureq::Agent,
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Client {
    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Answer, ureq::Error> {
        let url = format!("http://{}{path}", self.address);
        let mut request = Request::builder().method(method).uri(url);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let response = match method {
            "POST" => self.agent.run(request.body(body)?),
            _ => self.agent.run(request.body(())?),
        };
        let (head, mut body) = response?.into_parts();
        // An event stream has no end to wait for.
        let is_endless = head.headers["content-type"] == "text/event-stream";
        Ok(Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            body: match is_endless {
                true => Vec::new(),
                false => body.with_config().read_to_vec()?,
            },
        })
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Answer {
        self.try_send(method, path, headers, body).unwrap()
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, &[], b"")
    }

    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Answer {
        self.send("POST", path, &[], body.as_ref())
    }

    /// Reads JSON from below `/api/v1/`.
    #[track_caller]
    pub fn api(&self, path: &str) -> Value {
        self.get(&format!("/api/v1/{path}")).json(200)
    }

    #[track_caller]
    pub fn upload(&self, content: impl AsRef<[u8]>) -> String {
        text(&self.post(CRASHES, content).json(202)["id"])
    }

    pub fn input(&self, id: &str) -> Vec<u8> {
        self.get(&format!("/api/v1/crashes/{id}/input")).body
    }

    /// Waits for the queue to empty, and returns the target.
    pub fn drain(&self) -> Value {
        eventually("an empty queue", || {
            Some(self.api("targets/app")).filter(|target| target["queue"]["queued"] == 0)
        })
    }

    /// Every page of a list of crashes.
    pub fn all_crashes(&self, list: &str, limit: usize) -> Vec<Value> {
        let (mut crashes, mut after) = (Vec::new(), String::new());
        loop {
            let page = self.api(&format!("{list}?limit={limit}{after}"));
            crashes.extend(page["crashes"].as_array().unwrap().clone());
            match page["next"].as_str() {
                Some(next) => after = format!("&after={next}"),
                None => return crashes,
            }
        }
    }

    /// Sends bytes that no ordinary client would.
    pub fn open(&self, request: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    /// The events from now on, each with its name.
    pub fn events(&self) -> impl Iterator<Item = (String, Value)> + use<> {
        let url = format!("http://{}/api/v1/events", self.address);
        let body = self.agent.get(url).call().unwrap().into_body();
        let mut lines = BufReader::new(body.into_reader())
            .lines()
            .map_while(Result::ok);
        std::iter::from_fn(move || {
            let mut field =
                |name| lines.find_map(|line| line.strip_prefix(name).map(str::to_owned));
            let (name, data) = (field("event:")?, field("data:")?);
            Some((name.trim().to_owned(), serde_json::from_str(&data).unwrap()))
        })
    }
}

impl Answer {
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(
            self.status,
            status,
            "{}",
            String::from_utf8_lossy(&self.body)
        );
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    pub fn refused(&self, status: u16, phrase: &str) {
        assert_has(&text(&self.json(status)["error"]), phrase);
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

/// All that the server sends until it hangs up.
pub fn rest(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

pub const MULTIPART: (&str, &str) = ("content-type", "multipart/form-data; boundary=edge");

/// A body with a text field, and then the files.
pub fn multipart(files: &[(&str, &str)]) -> Vec<u8> {
    const PART: &str = "--edge\r\nContent-Disposition: form-data; name=\"part\"";
    let mut body = format!("{PART}\r\n\r\nnot a file\r\n");
    for (name, content) in files {
        body += &format!("{PART}; filename=\"{name}\"\r\n\r\n{content}\r\n");
    }
    (body + "--edge--\r\n").into_bytes()
}
