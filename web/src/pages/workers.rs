//! The overview's card of workers on other machines. A server without NATS has none.

use super::text::{Ago, Text, count, number};
use super::{View, parts};
use maud::{Markup, html};
use rootward_service::remote::{LostMember, Member};

pub fn card(view: &View<'_>) -> Markup {
    let Some(remote) = view.app.queue.remote_workers() else {
        return html! {};
    };
    let running = remote.workers.iter().map(|worker| worker.running).sum();
    html! {
        section #workers .card {
            header {
                h2 { "Workers" }
                .figures {
                    (parts::figure(remote.capacity(), "jobs at once", None))
                    (parts::figure(running, "running", None))
                }
            }
            @if !remote.is_connected {
                p.notice { "NATS cannot be reached. Inputs wait in the triage queue until it is back." }
            } @else if remote.workers.is_empty() {
                (parts::empty("No worker is connected", html! {
                    p { "Start one on any machine that can reach the same NATS:" }
                    (parts::command("rootward worker --nats URL"))
                }))
            } @else {
                table.list {
                    thead {
                        tr {
                            th { "Name" } th { "Release" } th { "Engine" }
                            th.number { "Running" } th.number { "Results" }
                        }
                    }
                    tbody { @for worker in &remote.workers { (row(worker)) } }
                }
            }
            @for worker in &remote.lost { (lost(worker)) }
        }
    }
}

fn lost(LostMember { member, time }: &LostMember) -> Markup {
    html! {
        p.notice.lost {
            strong { (member.name) } " died or was cut off " (Ago(*time)) ", after " (count(member.results, "result")) "."
            @if member.running > 0 { " The " (count(member.running, "input")) " that it had went back to the triage queue." }
        }
    }
}

fn row(worker: &Member) -> Markup {
    html! {
        tr {
            td.main {
                (worker.name)
                @if let Some(problem) = &worker.problem { .faint { "Gets no jobs: " (Text(problem)) } }
                @if let Some(reason) = &worker.declined { .faint { "Cannot run " (Text(reason)) } }
            }
            td data-label="Release" { (worker.version) }
            td data-label="Engine" { (worker.engine) }
            td.number data-label="Running" { (worker.running) " of " (worker.jobs) }
            td.number data-label="Results" { (number(worker.results)) }
        }
    }
}
