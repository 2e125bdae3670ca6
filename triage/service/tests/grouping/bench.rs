//! A service whose examiner is a script: each input spells out the finding that it is to give.

use parking_lot::Mutex;
use rootward_finding::{
    Access, Cause, Confidence, Ending, Fact, Finding, Harm, Kind, Level, Manner, Method,
    OtherCause, Outcome, Place, Severity, Topic,
};
use rootward_service::{
    Batch, Command, Definition, Engine, Error, Listing, Plan, Program, Service, Target,
};
use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

/// Reads `METHOD LINE STACK [DISCRIMINATOR]`, or one of a few words. After that `at=LINE` is the
/// crash site, `or=LINE` a close second, `far=LINE` any other cause, `array=SIZE` what was
/// overrun, `in=NAME` the function, and `harm=worse` a stray write.
fn outcome(script: &str) -> Result<Outcome, String> {
    let words: Vec<_> = script
        .split(' ')
        .filter(|word| !word.contains('='))
        .collect();
    let option = |name| script.split(' ').find_map(|word| word.strip_prefix(name));
    let (method, kind) = match words[0] {
        "sure" | "traced" => (Method::ReverseExecution, Kind::NullDereference),
        "sanitizer" => (Method::Sanitizer, Kind::OutOfBounds),
        "stack" => (Method::Stack, Kind::WildPointer),
        "hang" => (Method::Stack, Kind::Timeout),
        "panic" => panic!("a fault in the examiner"),
        "unstartable" => return Err("it cannot start".into()),
        reason => {
            return Ok(Outcome::unreproduced(reason.into(), None));
        }
    };
    let place = Place {
        module: "true".into(),
        function: Some(option("in=").unwrap_or("parse").into()),
        file: Some("/no/such/parse.c".into()),
        line: words[1].parse().ok(),
        function_line: Some(1),
        ..Place::default()
    };
    let at = |line: &str| Place {
        line: line.parse().ok(),
        ..place.clone()
    };
    let other = option("or=").or(option("far=")).map(|line| OtherCause {
        joins: None,
        place: at(line),
        fact: Fact::Loaded,
        variable: None,
        value: None,
    });
    let (level, harm) = match option("harm=") {
        Some(_) => (Level::High, Harm::DamagedHeap),
        None => (Level::Low, Harm::Stops),
    };
    Ok(Outcome::Crashed(Box::new(Finding {
        engine: "native".into(),
        other_causes: Vec::from_iter(other),
        ..Finding::new(
            kind,
            Cause {
                confidence: match words[0] {
                    "sure" => Confidence::High,
                    _ => Confidence::untested(method),
                },
                unnamed_discriminator: words.get(4).map(|word| (*word).into()),
                rivals: Vec::from_iter(option("or=").map(at)),
                topics: Vec::from_iter(
                    option("array=")
                        .map(|size| Topic::Variable(Access::Read, size.parse().unwrap())),
                ),
                discriminator: words.get(3).map(|word| (*word).into()),
                ..Cause::new(place.clone(), method, Fact::Computed)
            },
            Ending {
                site: at(option("at=").unwrap_or(words[1])),
                signature: words[2].into(),
                manner: Manner::Exit(1),
                stack: Vec::new(),
                runtime_frames: Vec::new(),
                registers: Default::default(),
                output: String::new(),
                last_words: None,
            },
            Severity { level, harm },
        )
    })))
}

pub fn command(program: &str, folder: &tempfile::TempDir) -> Command {
    Command {
        program: Program::find(program.as_ref()).unwrap(),
        args: Vec::new(),
        folder: folder.path().into(),
    }
}

pub struct Bench {
    pub folder: tempfile::TempDir,
    pub service: Service,
    pub target: Target,
    /// The clean inputs that each examination was given.
    pub examined: Mutex<Vec<Arc<[Vec<u8>]>>>,
}

impl Bench {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let service = Service::create(&folder.path().join("store")).unwrap();
        let definition = Definition {
            command: Some(command("true", &folder)),
            ..Definition::default()
        };
        let target = service
            .targets()
            .add("app".parse().unwrap(), definition)
            .unwrap();
        Self {
            folder,
            service,
            target,
            examined: Mutex::default(),
        }
    }

    pub fn try_triage(&self, scripts: &[&str], jobs: usize) -> Result<Listing, Error> {
        self.run(scripts, jobs, None)
    }

    /// Triages inputs again, each with the script that it is to follow now.
    pub fn retriage(&self, moves: &[(&str, &str)]) -> Listing {
        let inputs = Vec::from_iter(moves.iter().map(|(input, _)| *input));
        self.run(&inputs, 2, Some(moves.iter().copied().collect()))
            .unwrap()
    }

    fn run(
        &self,
        scripts: &[&str],
        jobs: usize,
        moves: Option<BTreeMap<&str, &str>>,
    ) -> Result<Listing, Error> {
        let write = |script: &&str| {
            let path = self.folder.path().join(script);
            fs::write(&path, script).unwrap();
            path
        };
        let examine = |plan: &Plan, input: &[u8]| {
            self.examined.lock().push(plan.clean.clone());
            let script = str::from_utf8(input).unwrap();
            outcome(moves.as_ref().map_or(script, |moves| moves[script]))
                .map(|it| plan.survey(input, it))
        };
        let batch = Batch {
            inputs: &scripts.iter().map(write).collect::<Vec<_>>(),
            jobs: jobs.try_into().unwrap(),
            fresh: moves.is_some(),
            engine: &Engine {
                name: "native",
                reason: String::new(),
                has_watchpoints: true,
            },
            examine: &examine,
            screen: None,
            on_done: &|| {},
        };
        self.service.intake().triage(&self.target, &batch)
    }

    pub fn triage(&self, scripts: &[&str]) -> Listing {
        self.try_triage(scripts, 1).unwrap()
    }

    pub fn stored(&self) -> Listing {
        self.service.bugs(&self.target.name).unwrap()
    }
}

/// The id of each input's bug.
pub fn ids(listing: &Listing) -> BTreeMap<String, String> {
    let mut ids = BTreeMap::new();
    for bug in &listing.bugs {
        for crash in &bug.crashes {
            let script = crash.name.path().file_name().unwrap();
            ids.insert(script.display().to_string(), bug.id.to_string());
        }
    }
    ids
}

/// Numbers the bugs in the order in which the inputs first show them.
pub fn partition(scripts: &[&str]) -> Vec<usize> {
    let ids = ids(&Bench::new().triage(scripts));
    let mut seen = Vec::new();
    let number = |script: &&str| {
        let id = &ids[*script];
        if !seen.contains(&id) {
            seen.push(id);
        }
        seen.iter().position(|other| *other == id).unwrap()
    };
    scripts.iter().map(number).collect()
}
