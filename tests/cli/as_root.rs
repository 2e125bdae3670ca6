//! What takes several users. It is a program of its own, so that it can show as skipped.

#[expect(dead_code, reason = "the other tests use the rest")]
mod workdir;

use libtest_mimic::{Arguments, Failed, Trial};
use workdir::{Workdir, assert_has};

const AS_OWNER: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups ./rootward";

fn main() {
    let is_root = nix::unistd::geteuid().is_root();
    let trials = [
        Trial::test("root_leaves_a_store_to_its_owner", leaves_it_to_its_owner),
        Trial::test("another_user_needs_a_token_of_their_own", needs_a_token),
    ];
    let trials = trials.map(|trial| match is_root {
        true => trial,
        false => trial.with_kind("needs root").with_ignored_flag(true),
    });
    libtest_mimic::run(&Arguments::from_args(), trials.into()).exit();
}

fn needs_a_token() -> Result<(), Failed> {
    let work = Workdir::empty();
    let rootward = env!("CARGO_BIN_EXE_rootward");
    let script = format!(
        r#"cp '{rootward}' rootward; chmod 755 .; mkdir store; chown 65534:65534 store; mkfifo ready
        {AS_OWNER} serve --store store --jobs 0 --listen 127.0.0.1:0 >ready &
        trap "kill $!" EXIT
        read -r _ _ url <ready
        as() {{ user=$1; shift; setpriv --reuid $user --regid $user --clear-groups curl -qs --noproxy '*' "$@"; }}
        ask() {{ as "$@" -o /dev/null -w '%{{http_code}} ' $url/api/v1/targets; }}
        ask 65534; ask 0; ask 65533
        token=$({AS_OWNER} token add guest --scope read --store store)
        cookie=$(as 65533 -i -d token=$token $url/sign-in | sed -n 's/^set-cookie: \([^;]*\).*/\1/p')
        ask 65533 -b $cookie; ask 65532 -b $cookie"#
    );
    assert_eq!(work.shell(&script).ok(), "200 200 401 200 401 ");
    Ok(())
}

fn leaves_it_to_its_owner() -> Result<(), Failed> {
    let work = Workdir::new();
    let rootward = env!("CARGO_BIN_EXE_rootward");
    let set_up = format!(
        "cp '{rootward}' rootward && chmod -R a+rX . && mkdir -m 700 vault store copy &&
         chown 65534:65534 store copy && {AS_OWNER} triage --store store in/null -- ./app @@"
    );
    work.shell(&set_up).ok();
    for line in [
        "compact --store store",
        "triage --store store in/zero -- ./app @@",
        "token add admin --scope manage --store store",
        "check --store store",
        "backup vault/all.tar --store store",
        "restore vault/all.tar --store copy",
    ] {
        work.run(line).ok();
        assert_eq!(work.shell("find store copy -user 0").ok(), "", "{line}");
    }
    for store in ["store", "copy"] {
        let bugs = work.shell(&format!("{AS_OWNER} bugs app --store {store}"));
        assert_has(bugs.ok(), "division by zero");
    }
    assert_eq!(work.shell("stat -c %u vault/all.tar").ok(), "0\n");
    Ok(())
}
