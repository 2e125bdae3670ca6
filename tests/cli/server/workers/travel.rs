//! What reaches a worker, what cannot, and what stays behind in NATS.

use super::super::harness::{MULTIPART, Server, eventually, log_of, multipart, text};
use super::nats::Nats;
use super::site::{RUN, Site, problem, worker_that};
use crate::clean::clean_inputs_of;
use crate::workdir::assert_has;
use serde_json::{Value, json};

fn result(server: &Server, input: impl AsRef<[u8]>) -> Value {
    let id = server.upload(input);
    server.drain();
    server.api(&format!("crashes/{id}"))
}

#[test]
fn the_servers_libraries_changed_files_and_large_inputs_all_arrive() {
    let (site, nats) = (Site::new(), Nats::start(""));
    let url = format!("--nats {}", nats.address);
    let server = Server::start(&site.work, &format!("--jobs 0 {url}"));
    let _worker = site.worker("ann", &format!("--jobs 1 {url}"));

    let maps = text(&result(&server, "s/proc/self/maps")["ending"]["output"]);
    let cache = site.far.path(".cache/rootward").display().to_string();
    for library in ["/libc.so", "/ld-linux"] {
        let mut mapped = maps
            .lines()
            .filter(|line| line.contains(library))
            .peekable();
        assert!(
            mapped.peek().is_some() && mapped.all(|line| line.contains(&cache)),
            "{maps}"
        );
    }

    assert_eq!(result(&server, "d1")["kind"], "division-by-zero");
    site.work.write("settings.txt", "5");
    assert_has(&text(&result(&server, "d2")["reason"]), "status 20");

    let files = || nats.held("OBJ_rootward-files", "bytes");
    let before = files();
    assert_eq!(
        result(&server, vec![b'n'; 3 << 20])["kind"],
        "null-dereference"
    );
    eventually("NATS to hold neither the job nor its input", || {
        (nats.held("ROOTWARD_JOBS_2", "messages") == 0 && files() < before + 4096).then_some(())
    });

    let worker = worker_that(&server, |it| it["results"] == 4);
    let labels = format!("{{worker=\"ann\",id=\"{}\"}}", text(&worker["id"]));
    let page = |path| String::from_utf8(server.get(path).body).unwrap();
    assert_has(
        &page("/metrics"),
        &format!("rootward_worker_results_total{labels} 4\n"),
    );
    assert_has(&page("/"), "<td class=\"main\">ann</td>");
}

#[test]
fn an_input_for_which_nats_has_no_room_waits_and_is_not_set_aside() {
    let (site, nats) = (
        Site::new(),
        Nats::start("jetstream { max_file_store: 6MB }"),
    );
    let url = format!("--nats {}", nats.address);
    let server = Server::start(&site.work, &format!("--jobs 0 {url}"));
    let _worker = site.worker("ann", &format!("--jobs 1 {url}"));
    assert_eq!(result(&server, "n")["kind"], "null-dereference");

    server.upload(vec![b'n'; 8 << 20]);
    problem(&server, "NATS does not take a file");
    drop(server);
    assert_eq!(
        Server::start(&site.work, "--jobs 1").drain()["crash_count"],
        2
    );
}

#[test]
fn a_target_that_cannot_travel_says_why_and_is_left_to_the_server() {
    let (site, nats) = (Site::new(), Nats::start(""));
    let (work, url) = (&site.work, format!("--nats {}", nats.address));
    let server = Server::start(work, &format!("--jobs 0 {url}"));
    server.upload("n");
    problem(&server, "no worker is connected");

    let _small = site.worker("small", &format!("--jobs 1 --cache-size 1M {url}"));
    assert_has(
        &problem(&server, "the worker small cannot run it"),
        "--cache-size",
    );
    worker_that(&server, |it| {
        it["declined"]
            .as_str()
            .is_some_and(|it| it.starts_with("app: "))
    });
    drop(server);

    work.write("wrapper", "#!/bin/sh\nexec \"${0%/*}/app\" \"$@\"\n");
    work.shell("chmod +x wrapper").ok();
    let app = work.path("app").display().to_string();
    let changes = [
        (
            "cwd",
            "--cwd lib -- ./app @@".to_owned(),
            "runs in the folder",
        ),
        ("folder", "-- ./app ./lib @@".to_owned(), "names the folder"),
        ("launcher", format!("-- env {app} @@"), "may start"),
        ("shell", format!("-- sh -c {app}"), "is a script"),
        (
            "timed",
            format!("-- timeout 5 {} @@", work.path("wrapper").display()),
            "may start",
        ),
        ("script", "-- ./wrapper @@".to_owned(), "is a script"),
    ];
    let server = Server::start(work, &format!("--jobs 0 {url}"));
    for (name, setup, _) in &changes {
        work.run(&format!("target add {name} {setup}")).ok();
        server
            .post(&format!("/api/v1/targets/{name}/crashes"), "n")
            .json(202);
    }
    for (name, _, reason) in changes {
        let said = format!("examine {name}: it cannot travel to a worker: ");
        let line = eventually(reason, || {
            log_of(work)
                .lines()
                .find(|it| it.contains(&said))
                .map(str::to_owned)
        });
        assert_has(&line, reason);
        work.run(&format!("target remove {name}")).ok();
    }
    drop(server);

    work.run(&format!("target update app --cwd . {RUN}")).ok();
    let server = Server::start(work, &format!("--jobs 1 {url}"));
    assert_eq!(server.drain()["crash_count"], 1);
}

#[test]
fn debug_info_in_other_files_is_found_or_else_missed() {
    let (site, nats) = (
        Site::built(
            "link -gsplit-dwarf -o app; link -o one; link -o two; dwz -m common -M $PWD/common one two",
        ),
        Nats::start(""),
    );
    let (work, url) = (&site.work, format!("--nats {}", nats.address));
    work.run(&format!("target add app {RUN}")).ok();
    let server = Server::start(work, &format!("--jobs 0 {url}"));
    let mut command = site.worker_command("ann", &format!("--jobs 1 {url}"));
    command.arg("--cache").arg(site.far.path("my cache"));
    let _worker = site.start_worker("ann", command);
    assert_eq!(
        result(&server, "d")["cause"]["variables"],
        json!(["divisor"])
    );

    work.run("target update app -- ./one settings.txt @@").ok();
    server.upload("n");
    problem(&server, "its separate debug files are not found");
}

#[test]
fn servers_that_share_workers_get_only_their_own_results() {
    let (sites, nats) = ([Site::new(), Site::new()], Nats::start(""));
    sites[1].work.write("settings.txt", "4");
    let url = format!("--nats {}", nats.address);
    let servers = (sites.each_ref()).map(|it| Server::start(&it.work, &format!("--jobs 0 {url}")));
    // Both have the same crash ids, and number their jobs alike.
    for input in ["d1", "d2", "d3"] {
        assert_eq!(servers[0].upload(input), servers[1].upload(input));
    }
    let _worker = sites[0].worker("ann", &format!("--jobs 2 {url}"));
    let counts = servers.map(|server| {
        let target = server.drain();
        json!([target["crash_count"], target["unreproduced_count"]])
    });
    assert_eq!(counts, [json!([3, 0]), json!([0, 3])]);
}

#[test]
fn a_worker_of_another_protocol_is_listed_and_gets_no_jobs() {
    let (site, nats) = (Site::new(), Nats::start(""));
    let server = Server::start(&site.work, &format!("--jobs 0 --nats {}", nats.address));
    server.upload("n");
    let presence =
        json!({"protocol": 1, "id": 7, "name": "<b>\"new\"", "version": "9.0.0", "details": [1]});
    let worker = eventually("the worker", || {
        for message in ["{", &presence.to_string()] {
            nats.publish("rootward.workers", message)
                .find(|line| line == "PONG");
        }
        server.api("workers")["workers"].get(0).cloned()
    });
    assert_eq!([&worker["name"], &worker["version"]], ["_b__new_", "9.0.0"]);
    assert_has(&text(&worker["problem"]), "speaks protocol 1");
    problem(&server, "no worker is connected");
    assert_eq!(nats.held("ROOTWARD_JOBS_2", "last_seq"), 0);
}

#[test]
fn clean_inputs_reach_the_servers_workers_and_those_on_other_machines() {
    let (site, nats) = (Site::new(), Nats::start(""));
    let (work, url) = (&site.work, format!("--nats {}", nats.address));
    work.write("good/1", "a clean input");
    work.run("target update app --clean good").ok();
    let server = Server::start(work, &format!("--jobs 0 {url}"));
    let _worker = site.worker("ann", &format!("--jobs 1 {url}"));
    assert_eq!(result(&server, "n")["kind"], "null-dereference");
    assert_has(
        site.far.shell("grep -rl 'a clean input' .cache").ok(),
        "/clean/inputs",
    );
    drop(server);

    let crash = result(&Server::start(work, "--jobs 1"), "nn");
    assert_eq!(
        clean_inputs_of(work, &text(&crash["id"])),
        ["a clean input"]
    );
}

#[test]
fn large_inputs_that_are_first_only_looked_at_do_not_stay_in_nats() {
    const SIZE: usize = 1 << 20;
    let (site, nats) = (Site::new(), Nats::start(""));
    let url = format!("--nats {}", nats.address);
    let server = Server::start(&site.work, &format!("--jobs 0 {url}"));
    let _worker = site.worker("ann", &format!("--jobs 1 {url}"));
    result(&server, "n");
    let files = || nats.held("OBJ_rootward-files", "bytes");
    let before = files();

    // More than the worker can take come at once, so each gets a look before its analysis.
    let inputs = Vec::from_iter((0..6).map(|it| "n".repeat(SIZE + it)));
    let form = multipart(&Vec::from_iter(inputs.iter().map(|it| ("input", &**it))));
    (server.send("POST", "/api/v1/targets/app/crashes", &[MULTIPART], &form)).json(202);
    assert_eq!(server.drain()["crash_count"], 7);
    eventually("NATS to hold none of them", || {
        (files() < before + SIZE as u64).then_some(())
    });
}
