//! A worker gives no result for a build that lacks its files there.

use super::super::harness::Server;
use super::nats::Nats;
use super::site::{Site, problem};
use crate::workdir::assert_has;

#[test]
fn a_target_with_a_plugin_beside_it_is_turned_down() {
    let (site, nats) = (Site::built(""), Nats::start(""));
    site.work.write("host.c", include_str!("../../host.c"));
    let build = "mkdir plugins && cc -shared -fPIC -DPICKS=110 -o plugins/pick.so host.c &&
                 cc -DVERSION=0 -DPLUGIN=0 -o app host.c -ldl";
    site.work.shell(build).ok();
    site.work.run("target add app -- ./app").ok();
    let url = format!("--nats {}", nats.address);
    let server = Server::start(&site.work, &format!("--jobs 0 {url}"));
    let _worker = site.worker("ann", &format!("--jobs 1 {url}"));
    server.upload("n");
    assert_has(&problem(&server, "cannot run it"), "plugins/pick.so");
}
