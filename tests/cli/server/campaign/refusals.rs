//! What keeps a campaign from starting gets its remedy, and leaves no target behind.

use super::rig::{self, fuzz};
use crate::desk::{assert_has, finish};

#[test]
fn each_obstacle_gets_its_remedy() {
    let desk = rig::desk();
    let mut without_afl = fuzz(&desk, "-- ./maze");
    finish(without_afl.env("PATH", desk.path("seeds"))).refused(1, "apt install afl++");
    finish(&mut fuzz(&desk, "-- ./app")).refused(1, "afl-clang-fast");
    finish(&mut fuzz(&desk, "-- ./missing")).refused(2, "no such file");
    finish(&mut fuzz(&desk, "--afl-arg -n -- ./maze")).refused(2, "option -n");
    desk.shell("mkdir none").ok();
    (desk.run("fuzz app -i none -o new -- ./maze")).refused(2, "there are no seeds");
    (desk.run("fuzz app -i seeds -o seeds -- ./maze")).refused(2, "holds other files");
    let unknown = finish(&mut fuzz(&desk, "--strategy 4 -- ./maze"));
    assert_eq!(unknown.code, Some(2));
    assert_has(&unknown.stderr, "3-b, portfolio, shuffled, even and off");
    assert!(!desk.path(".rootward").exists());

    desk.run("target add app -- ./app").ok();
    desk.run("attach other").refused(2, "other");
}
