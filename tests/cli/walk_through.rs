//! The commands of the manual's walk-through, as a new user would paste them.

use crate::workdir::{Workdir, assert_has};
use std::path::Path;

const PAGE: &str = include_str!("../../docs/walk-through.md");

#[test]
fn its_commands_lead_from_fuzzing_to_a_verified_fix() {
    let blocks = PAGE.split("```sh\n").skip(1);
    let script = String::from_iter(blocks.map(|it| it.split_once("```").unwrap().0));
    let work = Workdir::empty();
    work.write("page.sh", &script);
    let tools = Path::new(env!("CARGO_BIN_EXE_rootward")).parent().unwrap();
    // The other tests' fuzzers share the cores, and this machine's crash reporter is unknown.
    let variables = format!(
        "PATH='{}':\"$PATH\" AFL_NO_AFFINITY=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1",
        tools.display()
    );
    let ran = work.shell(&format!("env -i {variables} bash -e page.sh"));
    let printed = ran.ok();
    assert_has(printed, "`sketch->column_width` is computed");
    assert_has(printed, "set_grid (sketch=");
    assert_has(printed, "Old value = 0");
    assert_has(printed.trim_end().rsplit('\n').next().unwrap(), "fixed");
}
