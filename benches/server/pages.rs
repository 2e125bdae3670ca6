//! How long each of the browser's pages takes to serve from a large store.

use crate::Times;
use crate::seed::Seed;
use crate::server::Server;
use serde_json::Value;
use std::path::Path;
use std::time::{Duration, Instant};

pub const CRASHES: u64 = 100_000;
pub const BUGS: u16 = 1000;
const VIEWS: usize = 20;
const MOST_TIME: Duration = Duration::from_millis(100);

/// Every view counts towards the goal, the first after the server's start included.
pub fn measure(folder: &Path, crashes: u64, bugs: u16) -> bool {
    eprintln!("filling the store to {crashes} crashes in {bugs} bugs");
    let mut seed = Seed::new(folder, bugs);
    seed.fill_like_a_campaign(crashes);
    let server = Server::start(&seed.store, &["--jobs", "0"]);
    let api = |path: &str| serde_json::from_slice::<Value>(&server.get(path)).unwrap();
    let target = server.target();
    assert_eq!(target["crash_count"], crashes);
    assert_eq!(target["bug_counts"]["open"], bugs);
    let bug = |offset| api(&format!("targets/app/bugs?limit=1&offset={offset}"))["bugs"][0].take();
    let (largest, smallest) = (bug(0), bug(bugs - 1));
    let id = |thing: &Value| thing["id"].as_str().unwrap().to_owned();
    let later = api(&format!("bugs/{}/crashes?limit=1000", id(&largest)))["next"].take();
    let later = later.as_str().unwrap_or_default();

    println!(
        "{crashes} crashes in {bugs} bugs, {} of them in the largest",
        largest["crash_count"]
    );
    // Each with a phrase that shows that it is the page meant, and not an empty one.
    let pages = [
        ("overview", "/".to_owned(), "Distinct stacks"),
        ("bug list", "/targets/app".to_owned(), "is set to null"),
        (
            "last page, sorted",
            "/targets/app?sort=last-seen&page=9999".to_owned(),
            "is set to null",
        ),
        (
            "search, one match",
            format!("/targets/app?q=reset_{}%60", bugs - 1),
            ">1 bug<",
        ),
        (
            "search, all match",
            "/targets/app?q=null&sort=crashes".to_owned(),
            "is set to null",
        ),
        (
            "largest bug",
            format!("/bugs/{}", id(&largest)),
            "The cause",
        ),
        (
            "its later crashes",
            format!("/bugs/{}?after={later}", id(&largest)),
            "Received",
        ),
        (
            "smallest bug",
            format!("/bugs/{}", id(&smallest)),
            "The cause",
        ),
        (
            "crash",
            format!("/crashes/{}", id(&largest["crashes"][0])),
            "code instructions",
        ),
        ("inputs", "/targets/app/inputs".to_owned(), "is set to null"),
        (
            "inputs, by name",
            "/targets/app/inputs?sort=name&page=1000".to_owned(),
            "is set to null",
        ),
        (
            "inputs, searched",
            "/targets/app/inputs?q=havoc+null&sort=size".to_owned(),
            "is set to null",
        ),
    ];
    let mut is_met = true;
    for (name, path, phrase) in pages {
        let view = |_| {
            let started = Instant::now();
            let page = server.page(&path);
            let took = started.elapsed();
            assert!(String::from_utf8_lossy(&page).contains(phrase), "{path}");
            took
        };
        let times = Vec::from_iter((0..VIEWS).map(view));
        let (first, times) = (times[0], Times::new(times));
        println!("  {name:<18} first {first:.1?}, {times}");
        is_met &= times.percentile(100) <= MOST_TIME;
    }
    println!("  peak memory        {} MB", server.peak_megabytes());
    is_met
}
