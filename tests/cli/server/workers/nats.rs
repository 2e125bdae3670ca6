//! A real `nats-server` on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

/// Debian puts it where only root looks.
const INSTALLED: &str = "/usr/sbin/nats-server";

/// Gets SIGKILL when dropped.
pub struct Nats {
    child: Child,
    folder: tempfile::TempDir,
    pub address: String,
}

impl Nats {
    /// On a free port, with this in its configuration file.
    pub fn start(configuration: &str) -> Self {
        Self::start_at("-1", configuration)
    }

    fn start_at(port: &str, configuration: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("conf"), format!("{configuration}\n")).unwrap();
        let program = Some(INSTALLED).filter(|path| Path::new(path).exists());
        let child = Command::new(program.unwrap_or("nats-server"))
            .args("-js -a 127.0.0.1 -sd . -c conf -l log -p".split(' '))
            .arg(port)
            .current_dir(&folder)
            .stdout(Stdio::null())
            .spawn()
            .expect("nats-server is missing; `scripts/set-up test` installs it");
        let mut nats = Self {
            child,
            folder,
            address: String::new(),
        };
        loop {
            let log = fs::read_to_string(nats.folder.path().join("log")).unwrap_or_default();
            if log.contains("Server is ready")
                && let Some((_, rest)) = log.split_once("client connections on ")
            {
                nats.address = rest.lines().next().unwrap().to_owned();
                return nats;
            }
            assert_eq!(nats.child.try_wait().unwrap(), None, "{log}");
            thread::sleep(Duration::from_millis(10));
        }
    }

    /// Kills it, and starts another in its place that has none of its data.
    pub fn replace(self, meanwhile: impl FnOnce()) -> Self {
        let port = self.address.rsplit(':').next().unwrap().to_owned();
        drop(self);
        meanwhile();
        Self::start_at(&port, "")
    }

    /// Publishes a message as a client would. The connection is subscribed to its replies.
    pub fn publish(&self, subject: &str, message: &str) -> impl Iterator<Item = String> + use<> {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let length = message.len();
        let lines = format!(
            "CONNECT {{\"verbose\":false}}\r\nSUB back 1\r\nPUB {subject} back {length}\r\n{message}\r\nPING\r\n"
        );
        stream.write_all(lines.as_bytes()).unwrap();
        BufReader::new(stream).lines().map(Result::unwrap)
    }

    /// One of the numbers that say what a stream holds.
    pub fn held(&self, stream: &str, what: &str) -> u64 {
        let mut lines = self.publish(&format!("$JS.API.STREAM.INFO.{stream}"), "");
        let info = lines.find(|line| line.starts_with('{')).unwrap();
        let info: serde_json::Value = serde_json::from_str(&info).unwrap();
        info["state"][what].as_u64().unwrap()
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
