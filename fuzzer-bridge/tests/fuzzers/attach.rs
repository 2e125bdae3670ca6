use crate::support::{AFL_TARGET, Followed, LENIENT, compile, plan, wait_for};
use rootward_fuzzer_bridge::{Announcement, AnnouncementFolder, Instance};
use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// Ends a fuzzer even when its test fails.
struct Owned(Child);

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn attach(
    command: &mut Command,
    announcement_folder: &AnnouncementFolder,
) -> (Owned, Announcement, Followed) {
    command.envs(announcement_folder.environment("app", Some("3-a")).unwrap());
    let child = Owned(
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let announced = wait_for("an announcement", || {
        announcement_folder.announcements().pop()
    });
    assert_eq!(announced.pid, child.0.id());
    assert_eq!(announced.target.as_deref(), Some("app"));
    let mut followed = Followed::new(Instance::new(&announced.instance));
    followed.until("entries", |f| f.entries.len() >= 3);
    (child, announced, followed)
}

#[test]
fn a_users_own_afl_fuzz_attaches_and_outlives_the_server() {
    let (root, _) = plan(&AFL_TARGET, &[]);
    let root = fs::canonicalize(root.path())
        .map(|path| (root, path))
        .unwrap();
    std::os::unix::fs::symlink(&*AFL_TARGET, root.1.join("app")).unwrap();
    let folder = root.1.join("store/bridge");
    let mut afl_fuzz = Command::new("afl-fuzz");
    afl_fuzz.args("-i seeds -o out -M main -- ./app".split(' '));
    afl_fuzz.current_dir(&root.1).envs(LENIENT);
    let (fuzzer, announced, mut followed) =
        attach(&mut afl_fuzz, &AnnouncementFolder::open(&folder).unwrap());
    assert_eq!(announced.instance, root.1.join("out/main"));
    assert_eq!(announced.strategy.as_deref(), Some("3-a"));
    assert_eq!(
        announced.command.as_ref().unwrap().program,
        root.1.join("app")
    );
    let first = followed.want_only(&[0]);

    fs::remove_dir_all(&folder).unwrap();
    let announcement_folder = AnnouncementFolder::open(&folder).unwrap();
    assert_eq!(
        wait_for("another", || announcement_folder.announcements().pop()),
        announced
    );
    let mut followed = Followed::new(Instance::new(&announced.instance));
    followed.until("entries", |f| f.entries.len() >= 3);
    assert!(followed.want_only(&[1]) > first);

    drop(fuzzer);
    followed.until("its end", |f| !f.is_alive());
    announcement_folder.dismiss(&announced).unwrap();
    assert_eq!(announcement_folder.announcements(), []);
}

#[test]
fn a_fuzzer_written_from_the_manual_attaches_and_is_steered() {
    let root = tempfile::tempdir().unwrap();
    let announcement_folder = AnnouncementFolder::open(root.path()).unwrap();
    fs::write(
        root.path().join("future.fuzzer"),
        "rootward-bridge=2\0instance=/\0cwd=/\0",
    )
    .unwrap();
    let mut client = Command::new(compile("clang", "client.c", &[]));
    let (mut client, announced, mut followed) =
        attach(client.arg(root.path().join("one")), &announcement_folder);
    let command = announced.command.unwrap();
    assert_eq!(command.program, Path::new("/bin/cat"));
    assert_eq!(command.args, ["--x=y", "@@"]);

    followed.until("the crash", |f| !f.crashes.is_empty());
    let parents: Vec<_> = followed.entries.iter().map(|entry| entry.parent).collect();
    assert_eq!(parents, [None, Some(0), Some(0)]);
    assert_eq!(followed.crashes[0].parent, Some(2));
    assert_eq!(
        followed.crashes[0].found_after,
        Some(Duration::from_millis(2500))
    );

    let generation = followed.want_only(&[1]);
    assert!(matches!(followed.next_turns(3)[..], [0, (3..), 0]));
    let counters = followed.counters();
    assert_eq!(counters.vetoed * 3, counters.asked * 2);
    assert_eq!(followed.want_only(&[1]), generation, "nothing has changed");
    followed.stall();

    client.0.stdin.take();
    followed.until("its end", |f| !f.is_alive());
    let effort = followed.instance.efforts()[1];
    assert_eq!(effort.executions, effort.turns * 10);
}

#[test]
fn a_folder_that_afl_would_split_is_refused() {
    let root = tempfile::tempdir().unwrap();
    let announcement_folder = AnnouncementFolder::open(&root.path().join("a,b")).unwrap();
    let message = announcement_folder
        .environment("app", None)
        .unwrap_err()
        .to_string();
    assert!(message.contains("comma"), "{message}");
}
