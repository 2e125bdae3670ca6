//! Zip and tar archives of crashes.

use crate::workdir::{Workdir, assert_has, each, inputs};
use std::fs;
use std::io::{Cursor, Write};
use zip::write::{SimpleFileOptions, ZipWriter};

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive
            .start_file(*name, SimpleFileOptions::default())
            .unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A zip whose one member claims to have this size.
pub fn claiming(size: u32) -> Vec<u8> {
    let mut bytes = zip(&[("big", &[0; 5000])]);
    let entry = bytes.windows(4).position(|it| it == b"PK\x01\x02").unwrap();
    bytes[entry + 24..entry + 28].copy_from_slice(&size.to_le_bytes());
    bytes
}

/// It crashes on an input that starts with this byte.
fn workdir_crashing_on(byte: char) -> Workdir {
    let work = Workdir::empty();
    work.build(&format!(
        "#include <stdio.h>\nint main(void) {{ return 100 / (getchar() - '{byte}') > 100; }}"
    ));
    work
}

#[test]
fn an_archive_is_read_as_the_folder_that_it_holds() {
    let work = workdir_crashing_on('z');
    work.write("out/default/crashes/id:000000,sig:08", "z");
    work.write("out/default/queue/id:000000,orig:a", "a");
    work.write(
        "out/default/fuzzer_stats",
        "command_line : afl-fuzz -i in -o out ./app\n",
    );
    work.shell("tar cf a.tar out && tar czf a.tgz out && cp a.tgz download && rm -r out")
        .ok();
    let wrapped = zip(&[("a.tgz", &fs::read(work.path("a.tgz")).unwrap())]);
    fs::write(work.path("a.zip"), wrapped).unwrap();
    for name in ["a.tar", "a.tgz", "a.zip", "download"] {
        let report = work.run(&format!("triage --json {name}")).json();
        assert_eq!(
            inputs(&report),
            [format!("{name}/out/default/crashes/id:000000,sig:08")]
        );
        assert_eq!(each(&report["bugs"], "kind"), ["division-by-zero"]);
    }
}

#[test]
fn no_name_escapes_and_no_link_is_followed() {
    let work = workdir_crashing_on('z');
    let elsewhere = tempfile::TempDir::with_prefix("elsewhere").unwrap();
    let outside = elsewhere.path().join("escaped").display().to_string();
    let upwards = format!("../../../../../..{outside}-too");
    fs::write(
        work.path("a.zip"),
        zip(&[(&outside, b"z"), (&upwards, b"zz")]),
    )
    .unwrap();
    work.write("secret", "z");
    work.shell("ln -s \"$PWD/secret\" link && tar cf b.tar link")
        .ok();
    let report = work.run("triage --json a.zip b.tar -- ./app").json();
    assert_eq!(report["bugs"][0]["crash_count"], 2);
    assert_eq!(each(&report["skipped"], "input"), ["b.tar/link"]);
    assert_eq!(fs::read_dir(&elsewhere).unwrap().count(), 0);
}

#[test]
fn an_archive_that_crashes_the_target_is_an_input() {
    let work = workdir_crashing_on('P');
    let whole = zip(&[("member", b"a")]);
    for (name, bytes) in [
        ("whole.zip", &whole[..]),
        ("cut.zip", &whole[..20]),
        ("bomb.zip", &claiming(3 << 30)),
    ] {
        fs::write(work.path(name), bytes).unwrap();
        let report = work.run(&format!("triage --json {name} -- ./app")).json();
        assert_eq!(inputs(&report), [name]);
        assert_eq!(report["unreproduced_count"], 0);
    }
    fs::write(work.path("both.zip"), zip(&[("member", b"P")])).unwrap();
    let report = work.run("triage --json both.zip -- ./app").json();
    assert_eq!(report["bugs"][0]["crash_count"], 2);
}

#[test]
fn what_cannot_be_unpacked_is_refused_with_the_cause() {
    let work = workdir_crashing_on('z');
    work.shell("truncate -s 2G hole && tar cSf sparse.tar hole && rm hole")
        .ok();
    fs::write(work.path("bomb.zip"), claiming(3 << 30)).unwrap();
    fs::write(work.path("liar.zip"), claiming(10)).unwrap();
    fs::write(work.path("a.tar.xz"), b"\xfd7zXZ\0").unwrap();
    for (name, cause) in [
        ("sparse.tar", "limit of 1024 MiB"),
        ("bomb.zip", "limit of 1024 MiB"),
        ("liar.zip", "cannot unpack"),
        ("a.tar.xz", "compressed with xz"),
    ] {
        let ran = work.run(&format!("triage {name} -- ./app"));
        assert_eq!(ran.code, Some(2), "{name}");
        assert_has(&ran.stderr, cause);
    }
}
