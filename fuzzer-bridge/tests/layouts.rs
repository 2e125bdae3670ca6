//! Each fuzzer's folder, built here name by name. The end-to-end tests run the real fuzzers.

use rootward_fuzzer_bridge::{Collected, Error, FuzzerCommand, collect};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

const SHA1: &str = "da39a3ee5e6b4b0d3255bfef95601890afd80709";

struct Tree(tempfile::TempDir);

impl Tree {
    /// Makes empty files. `#` in a name stands for a SHA-1.
    fn of(files: &[&str]) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        for file in files {
            tree.write(file, "");
        }
        tree
    }

    fn path(&self, name: &str) -> PathBuf {
        let root = self.0.path().canonicalize().unwrap();
        root.join(name.replace('#', SHA1))
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn fifo(&self, name: &str) {
        let status = Command::new("mkfifo").arg(self.path(name)).status();
        assert!(status.unwrap().success());
    }

    #[track_caller]
    fn expect(&self, given: &str, inputs: &[&str]) -> Collected {
        let collected = collect(&self.path(given)).unwrap();
        let mut expected: Vec<_> = inputs.iter().map(|name| self.path(name)).collect();
        expected.sort();
        assert_eq!(collected.inputs, expected);
        collected
    }
}

const AFL_CRASHES: [&str; 5] = [
    "out/main/crashes/id:000000,sig:11,src:000001",
    "out/main/crashes/id:000001,sig:06.txt",
    "out/main/crashes.2024-05-01-10:00:00/id:000000,sig:11",
    "out/second/crashes/id_000000,sig_11",
    "out/second/crashes/#",
];

fn afl_plus_plus() -> Tree {
    let tree = Tree::of(&AFL_CRASHES);
    for other in [
        "bin/target",
        "my rules",
        "out/main/crashes/README.txt",
        "out/main/crashes/RECORD:000000,cnt:000000",
        "out/main/crashes/id:000000,sig:11,src:000001.txt",
        "out/main/crashes/id:000000,sig:11,src:000001.core",
        "out/main/crashes/id:000007,sig:11.log",
        "out/main/hangs/id:000000,src:000002",
        "out/main/queue/id:000000,orig:seed",
        "out/main/queue/.state/auto_extras/auto_000000",
        "out/main/fuzz_bitmap",
        "out/second/fuzzer_stats",
        "out/second/crashes/#.log",
        "out/addseeds/queue/id:000000,orig:added",
    ] {
        tree.write(other, "");
    }
    tree.write("out/main/cmdline", "./bin/target\n--rules=my rules\n\n@@\n");
    tree.write("out/second/cmdline", "./bin/other\n");
    tree.write("out/main/fuzzer_stats", "exec_timeout      : 2500\n");
    tree.write(
        "out/main/fuzzer_setup",
        "# environment variables:\nAFL_NO_UI=1\n# command line:\n\
         'afl-fuzz' '-o' './out/' '-m' '200' '-e' 'png' '--' './bin/target' '--rules=my rules' '' '@@'\n",
    );
    tree
}

#[test]
fn afl_plus_plus_gives_the_crashes_of_every_instance_and_session() {
    let collected = afl_plus_plus().expect("out", &AFL_CRASHES);
    assert_eq!(collected.skipped, []);
}

#[test]
fn afl_plus_plus_gives_its_command_at_every_level() {
    let tree = afl_plus_plus();
    let command = FuzzerCommand {
        program: tree.path("bin/target"),
        args: vec!["--rules=my rules".into(), "".into(), "@@".into()],
        cwd: Some(tree.path("")),
        input_suffix: ".png".into(),
        input_name: None,
        env: Vec::new(),
        time_limit: Some(Duration::from_millis(2500)),
        address_space: Some(200 << 20),
    };
    for (given, inputs) in [
        ("out", &AFL_CRASHES[..]),
        ("out/main", &AFL_CRASHES[..3]),
        ("out/main/crashes", &AFL_CRASHES[..2]),
        (AFL_CRASHES[0], &AFL_CRASHES[..1]),
        ("out/main/hangs", &["out/main/hangs/id:000000,src:000002"]),
    ] {
        let found = tree.expect(given, inputs).command;
        assert_eq!(found.as_ref(), Some(&command), "{given}");
    }
}

#[test]
fn classic_afl_has_no_instance_level_and_no_cmdline() {
    let crash = "findings/crashes/id:000000,sig:11";
    let tree = Tree::of(&[crash, "target", "findings/queue/id:000000,orig:a"]);
    tree.write(
        "findings/fuzzer_stats",
        "exec_timeout      : 20\ncommand_line      : afl-fuzz -i in -o findings ./target -v @@\n",
    );
    tree.write(
        "findings/crashes/README.txt",
        "memory limit. The limit used for this fuzzing session was 50.0 MB.\n",
    );
    let command = tree.expect("findings", &[crash]).command.unwrap();
    assert_eq!(command.program, tree.path("target"));
    assert_eq!(command.args, ["-v", "@@"]);
    assert_eq!(command.cwd, None);
    assert_eq!(command.time_limit, Some(Duration::from_secs(1)));
    assert_eq!(command.address_space, Some(50 << 20));
}

#[test]
fn a_target_that_is_gone_keeps_its_written_name() {
    let tree = Tree::of(&["out/default/fuzzer_stats", "out/default/queue/id:000000"]);
    tree.write("out/default/cmdline", "target/debug/gone\n");
    let command = tree.expect("out", &[]).command.unwrap();
    assert_eq!(command.program, PathBuf::from("target/debug/gone"));
}

#[test]
fn libfuzzer_works_among_other_files() {
    let crashes = ["crash-#", "leak-#", "oom-#", "png-timeout-#"];
    for sign in ["fuzz-0.log", "corpus/seed.png", "units/#", "fuzzer"] {
        let tree = Tree::of(&[&crashes[..], &["harness.c", "slow-unit-#", sign]].concat());
        if sign == "fuzzer" {
            fs::set_permissions(tree.path(sign), fs::Permissions::from_mode(0o755)).unwrap();
        }
        let collected = tree.expect("", &crashes);
        assert!(
            collected.skipped[0].1.contains("name it directly"),
            "{sign}"
        );
    }
}

#[test]
fn cargo_fuzz_gives_only_artifacts() {
    let crash = "fuzz/artifacts/parse/crash-#";
    let tree = Tree::of(&[
        crash,
        "fuzz/Cargo.toml",
        "fuzz/fuzz_targets/parse.rs",
        "fuzz/corpus/parse/#",
        "fuzz/target/release/parse",
    ]);
    for given in ["fuzz", "fuzz/artifacts", "fuzz/artifacts/parse"] {
        tree.expect(given, &[crash]);
    }
    fs::remove_dir_all(tree.path("fuzz/artifacts")).unwrap();
    tree.expect("fuzz", &[]);
}

#[test]
fn honggfuzz_leaves_a_report_and_coverage_files() {
    let crash = "SIGSEGV.PC.5555.STACK.18b2.CODE.1.ADDR.0.INSTR.mov____(%rax),%eax.fuzz";
    let others = ["HONGGFUZZ.REPORT.TXT", "input/9a.00000004.honggfuzz.cov"];
    let collected = Tree::of(&[crash, others[0], others[1]]).expect("", &[crash]);
    assert_eq!(collected.skipped, []);
}

#[test]
fn libafl_hides_its_notes() {
    let crash = "solutions/5f3c0a9e";
    let tree = Tree::of(&[
        crash,
        "solutions/.5f3c0a9e.metadata",
        "solutions/.5f3c0a9e.lafl_lock",
        "corpus/77aa01bc",
    ]);
    tree.expect("", &[crash]);
    tree.expect("solutions", &[crash]);
}

#[test]
fn a_plain_folder_gives_every_file_at_any_depth() {
    let files = [
        "poc",
        "poc.txt",
        "crash-#",
        "id:000003",
        "with space/-deep/er/ü",
        "queue/overflow.bin",
    ];
    let collected = Tree::of(&files).expect("", &files);
    assert_eq!((collected.skipped, collected.command), (vec![], None));
}

#[test]
fn names_need_not_be_utf8() {
    let tree = Tree::of(&[]);
    let path = tree.path("").join(OsStr::from_bytes(b"caf\xe9"));
    fs::write(&path, "").unwrap();
    assert_eq!(collect(&tree.path("")).unwrap().inputs, [path]);
}

#[test]
fn links_are_followed_but_never_in_circles() {
    let tree = Tree::of(&["in/real/a", "elsewhere/b", "unrelated/c"]);
    for (link, to) in [
        ("in/alias", "real"),
        ("in/broken", "nowhere"),
        ("in/file", "real/a"),
        ("in/itself", "itself"),
        ("in/more", "../elsewhere"),
        ("in/real/up", "../.."),
    ] {
        symlink(to, tree.path(link)).unwrap();
    }
    let collected = tree.expect("in", &["in/file", "in/more/b", "in/real/a"]);
    let skipped: Vec<_> = collected.skipped.into_iter().map(|s| s.0).collect();
    let expected = ["in/alias", "in/broken", "in/itself", "in/real/up"];
    assert_eq!(skipped, expected.map(|name| tree.path(name)));
}

#[test]
fn pipes_are_never_opened() {
    let tree = Tree::of(&["fuzzer_stats", "crashes/a"]);
    tree.fifo("cmdline");
    tree.fifo("crashes/README.txt");
    let collected = tree.expect("", &["crashes/a"]);
    assert_eq!(collected.skipped[0].0, tree.path("crashes/README.txt"));
    assert!(matches!(
        collect(&tree.path("cmdline")),
        Err(Error::NotAFile(_))
    ));
}

#[test]
fn a_missing_path_is_named() {
    let error = collect(&Tree::of(&[]).path("absent")).unwrap_err();
    assert!(
        error.to_string().contains("absent\": No such file"),
        "{error}"
    );
}
