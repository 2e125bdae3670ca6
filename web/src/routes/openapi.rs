//! The OpenAPI document. Its schemas and parameters come from the types that the routes use.

use super::{actions, bugs, campaigns, crashes, events, json, minimize, targets, uploads, workers};
use crate::minimizer::Progress;
use crate::route::Answer;
use rootward_service::Scope::{self, Manage, Read, Upload};
use rootward_service::wire::FoundJson as Found;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};
use std::sync::LazyLock;

const JSON: &str = "application/json";
const BYTES: &str = "application/octet-stream";
const EXPORT: &str = "A target's bugs as one document. `q`, `state`, `kind`, `severity` and `method` select \
                      as the browser's list does. With any of them, a blank state means open or regressed";
const EVENTS: &str = "Server-sent events: `ready` first. Then `crash` with `target` and `crash`; `bug` with \
                      `target`, `id`, `change`, `state` and `crash_count`; and `lagged` with `missed`";
const SWITCH: &str =
    "Switch event sets now. If that does not show within 3 seconds, `is_switch_asked` is true";
const TOKEN: &str = "From `rootward token add`. Each operation names its scope, and `manage` includes the \
                     others. A server whose store has no tokens takes none.";

pub fn document() -> Answer {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
        let mut api = Api::new();
        describe(&mut api);
        api.finish()
    });
    json(&*DOCUMENT)
}

#[rustfmt::skip]
fn describe(api: &mut Api) {
    api.get("targets", "listTargets", "Every target").gives::<targets::Targets>(200);
    api.get("targets/{name}", "getTarget", "A target, with its counts and its queue").gives::<targets::Target>(200);
    api.post("targets/{name}/crashes", Upload, "upload", "Send inputs; all are taken or none")
        .query::<uploads::Naming>().files().gives::<uploads::Receipt>(202)
        .refuses(408, "The body stalled.")
        .refuses(413, "Over 64 MiB or 1,000 parts, or an archive of over 64 MiB or 10,000 entries.")
        .refuses(429, "The queue is full.")
        .refuses(507, "The disk is full.");
    api.get("targets/{name}/crashes", "listCrashes", "A target's crashes").query::<crashes::Selection>().gives::<crashes::Crashes>(200);
    api.get("targets/{name}/bugs", "listBugs", "A target's bugs: those awaiting a fix first, then the most severe")
        .query::<bugs::Selection>().gives::<bugs::Page>(200);
    api.get("targets/{name}/export", "export", EXPORT).query::<bugs::Export>().filters(&bugs::LIST_FILTERS)
        .gives_any_of(&["application/sarif+json", "text/markdown", JSON]);
    api.get("bugs/{id}", "getBug", "A bug").gives::<Found>(200);
    api.get("bugs/{id}/archive", "getBugArchive", "A bug's report, its input and a script that runs it, as a .tar.gz")
        .gives_any_of(&["application/gzip"]);
    api.get("bugs/{id}/crashes", "listBugCrashes", "All of a bug's crashes").query::<crashes::Paging>().gives::<crashes::Crashes>(200);
    api.post("bugs/{id}/state", Manage, "markBug", "Put a bug in a state").takes::<actions::Mark>().gives::<Found>(200);
    api.post("bugs/{id}/notes", Manage, "addNote", "Add a note").takes::<actions::Note>().gives::<Found>(200);
    api.post("bugs/{id}/merge", Manage, "mergeBugs", "Merge other bugs into this one").takes::<actions::Merge>().gives::<Found>(200);
    api.post("bugs/{id}/split", Manage, "splitBug", "Make a new bug of some crashes").takes::<actions::Split>().gives::<Found>(200);
    api.get("crashes/{id}", "getCrash", "A crash").gives::<Found>(200);
    api.get("crashes/{id}/input", "getInput", "A crash's input").gives_any_of(&[BYTES]);
    api.get("crashes/{id}/minimize", "getMinimizing", "How this server's last search from or to this crash stands").gives::<Progress>(200);
    api.post("crashes/{id}/minimize", Manage, "minimize", "Start a search for a smaller input with the same cause")
        .takes::<minimize::Limit>().gives::<Progress>(202).refuses(429, "Another crash's search is under way.");
    api.get("workers", "listWorkers", "The workers on other machines").gives::<workers::Workers>(200);
    api.get("campaigns", "listCampaigns", "Campaigns, the one that reported last first")
        .query::<campaigns::Selection>().gives::<campaigns::Campaigns>(200);
    api.get("campaigns/{id}", "getCampaign", "A campaign, with its history").gives::<campaigns::CampaignInFull>(200);
    api.post("campaigns/{id}/switch", Manage, "switchCampaign", SWITCH).gives::<campaigns::CampaignInFull>(202)
        .refuses(409, "It is stopped or stalled, has no model, or has a strategy that does not switch.");
    api.get("events", "events", EVENTS).query::<events::Selection>().gives_any_of(&["text/event-stream"]);
    api.add("get", "/api/v1/openapi.json", None, "openapi", "This document").gives_any_of(&[JSON]);
    api.add("get", "/healthz", None, "health", "Whether the server answers and can write to its store").gives_any_of(&[JSON]);
    api.add("get", "/metrics", Some(Read), "metrics", "Prometheus metrics").gives_any_of(&["text/plain"]);
}

struct Api {
    paths: Value,
    /// What the server writes, as named schemas.
    answers: SchemaGenerator,
    /// What it reads, written out in place.
    requests: SchemaGenerator,
}

struct Operation<'a> {
    value: &'a mut Value,
    answers: &'a mut SchemaGenerator,
    requests: &'a mut SchemaGenerator,
}

impl Api {
    fn new() -> Self {
        let settings = SchemaSettings::draft2020_12();
        let named = settings
            .clone()
            .with(|it| it.definitions_path = "/components/schemas".into());
        Self {
            paths: json!({}),
            answers: named.for_serialize().into_generator(),
            requests: settings
                .with(|it| it.inline_subschemas = true)
                .into_generator(),
        }
    }

    fn get(&mut self, path: &str, id: &str, summary: &str) -> Operation<'_> {
        self.add("get", &format!("/api/v1/{path}"), Some(Read), id, summary)
    }

    fn post(&mut self, path: &str, scope: Scope, id: &str, summary: &str) -> Operation<'_> {
        self.add("post", &format!("/api/v1/{path}"), Some(scope), id, summary)
    }

    fn add(
        &mut self,
        method: &str,
        path: &str,
        scope: Option<Scope>,
        id: &str,
        summary: &str,
    ) -> Operation<'_> {
        let in_path = [
            ("name", "A target."),
            ("id", "An id, or any unique start of one."),
        ];
        let in_path = in_path
            .iter()
            .filter(|(name, _)| path.contains(&format!("{{{name}}}")));
        let parameters = in_path.map(|(name, text)| {
            json!({"name": name, "in": "path", "required": true, "description": text, "schema": {"type": "string"}})
        });
        let value = &mut self.paths[path][method];
        *value = json!({
            "operationId": id,
            "summary": summary,
            "security": Vec::from_iter(scope.map(|it| json!({"token": [it]}))),
            "parameters": Vec::from_iter(parameters),
            "responses": {"default": refusal("Refused or failed.")},
        });
        Operation {
            value,
            answers: &mut self.answers,
            requests: &mut self.requests,
        }
    }

    fn finish(mut self) -> Value {
        let mut schemas = self.answers.take_definitions(true);
        let error =
            json!({"error": {"type": "string", "description": "What is wrong, and what to do."}});
        schemas.insert(
            "Error".into(),
            json!({"type": "object", "required": ["error"], "properties": error}),
        );
        let about =
            "Crashes in, bugs out. Fields are added over time, and never renamed or removed.";
        json!({
            "openapi": "3.1.0",
            "info": {"title": "Rootward", "version": "1", "description": about},
            "paths": self.paths,
            "components": {
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": TOKEN}},
                "schemas": schemas,
            },
        })
    }
}

impl Operation<'_> {
    fn query<T: JsonSchema>(mut self) -> Self {
        let all = T::json_schema(self.requests).to_value();
        for (name, schema) in all["properties"].as_object().into_iter().flatten() {
            let is_required = all["required"]
                .as_array()
                .is_some_and(|it| it.contains(&json!(name)));
            self.add_parameter(name, is_required, schema);
        }
        self
    }

    fn filters(mut self, names: &[&str]) -> Self {
        for name in names {
            self.add_parameter(name, false, &json!({"type": "string"}));
        }
        self
    }

    fn add_parameter(&mut self, name: &str, is_required: bool, schema: &Value) {
        if let Some(all) = self.value["parameters"].as_array_mut() {
            all.push(
                json!({"name": name, "in": "query", "required": is_required, "schema": schema}),
            );
        }
    }

    fn takes<T: JsonSchema>(self) -> Self {
        let schema = T::json_schema(self.requests);
        self.value["requestBody"] =
            json!({"required": true, "content": {JSON: {"schema": schema}}});
        self
    }

    fn files(self) -> Self {
        let file = json!({"type": "string", "format": "binary"});
        let form = json!({"type": "object", "additionalProperties": file});
        let content = json!({BYTES: {"schema": file}, "multipart/form-data": {"schema": form}});
        self.value["requestBody"] = json!({"required": true, "content": content});
        self
    }

    fn gives<T: JsonSchema>(self, status: u16) -> Self {
        let content = json!({JSON: {"schema": self.answers.subschema_for::<T>()}});
        self.answer(status, json!({"description": "Done.", "content": content}))
    }

    fn gives_any_of(self, types: &[&str]) -> Self {
        let content = Value::from_iter(types.iter().map(|it| (*it, json!({}))));
        self.answer(200, json!({"description": "Done.", "content": content}))
    }

    fn refuses(self, status: u16, when: &str) -> Self {
        self.answer(status, refusal(when))
    }

    fn answer(self, status: u16, answer: Value) -> Self {
        self.value["responses"][status.to_string()] = answer;
        self
    }
}

fn refusal(when: &str) -> Value {
    json!({"description": when, "content": {JSON: {"schema": {"$ref": "#/components/schemas/Error"}}}})
}
