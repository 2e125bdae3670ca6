//! What keeps a campaign from starting gets its remedy, and leaves no target behind.

use super::rig::{self, fuzz};
use crate::workdir::{assert_has, finish};

#[test]
fn each_obstacle_gets_its_remedy() {
    let work = rig::workdir();
    let mut without_afl = fuzz(&work, "-- ./maze");
    finish(without_afl.env("PATH", work.path("seeds"))).refused(1, "apt install afl++");
    finish(&mut fuzz(&work, "-- ./app")).refused(1, "afl-clang-fast");
    finish(&mut fuzz(&work, "-- ./missing")).refused(2, "no such file");
    finish(&mut fuzz(&work, "--afl-arg -n -- ./maze")).refused(2, "option -n");
    work.shell("mkdir none").ok();
    (work.run("fuzz app -i none -o new -- ./maze")).refused(2, "there are no seeds");
    (work.run("fuzz app -i seeds -o seeds -- ./maze")).refused(2, "holds other files");
    let unknown = finish(&mut fuzz(&work, "--strategy 4 -- ./maze"));
    assert_eq!(unknown.code, Some(2));
    assert_has(&unknown.stderr, "3-b, portfolio, shuffled, even and off");
    assert!(!work.path(".rootward").exists());

    work.run("target add app -- ./app").ok();
    work.run("attach other").refused(2, "other");
}
