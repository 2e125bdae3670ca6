//! Archives that are uploaded.

use super::harness::{CRASHES, Server, workdir};
use crate::archives::{claiming, zip};
use crate::workdir::{assert_has, each};

#[test]
fn an_uploaded_archive_gives_its_crashes_and_stays_if_it_may_be_one() {
    let work = workdir();
    let server = Server::start(&work, "--jobs 0");
    let post = |query: &str, body: &[u8]| server.post(&format!("{CRASHES}?{query}"), body);
    let names =
        |query: &str, body: &[u8]| each(&post(query, body).json(202)["crashes"], "input").join(" ");
    let bundle = zip(&[
        ("crashes/id:000000", b"n"),
        ("crashes/README.txt", b"notes"),
    ]);
    let unsure = zip(&[("one", b"d0")]);

    assert_eq!(names("name=ci.zip", &bundle), "ci.zip/crashes/id:000000");
    assert_eq!(names("name=ci.zip&unpack=false", &bundle), "ci.zip");
    assert_eq!(names("name=poc.zip", &unsure), "poc.zip poc.zip/one");
    assert_eq!(names("name=cut.zip", &unsure[..20]), "cut.zip");
    assert_eq!(names("", &unsure), "upload");
    post("name=big.zip", &claiming(65 << 20)).refused(413, "limit of 64 MiB");
    let folders = Vec::from_iter((0..10_001).map(|number| format!("{number}/")));
    let many = Vec::from_iter(folders.iter().map(|name| (name.as_str(), &[][..])));
    post("name=many.zip", &zip(&many)).refused(413, "limit of 10000 files");

    std::fs::write(work.path("ci.zip"), bundle).unwrap();
    let sent = work.run(&format!(
        "upload app --server http://{} ci.zip",
        server.address
    ));
    assert_has(sent.ok(), "  ci.zip/crashes/id:000000");
    assert_has(&sent.stderr, "1 of 1; 0 new");
}
