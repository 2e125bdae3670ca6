//! Which inputs to learn from, and what is known of each.

use super::profiles::{Ending, Input, Profile, Profiles, read_file};
use super::{Error, Labels, Listener, MIN_EXAMPLES, Progress, Request, tell};
use itertools::Itertools;
use rootward_finding::Kind as Fault;
use rootward_model::Label;
use rootward_service::{BugId, Classified, Digest, Service};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

/// So many inputs of each kind are run to measure noise and delay.
const PROBES: usize = 6;
/// Parents come first among the clean inputs, but make up no more than one in so many.
const CLEAN_TO_A_PARENT: usize = 4;
/// A bug's later crashes say little about what leads to new ones.
const FIRST_CRASHES: usize = 3;
/// A target that hangs on so many inputs before it ends on any is set up wrongly.
const MOST_FIRST_HANGS: usize = 10;
/// So many of each bug's crashes are read from the store's index.
const MOST_LOOKED_UP: usize = 10_000;

/// What an input was given as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Of the class that is sought: a crash, or with [`Labels::Parents`] a parent.
    Crash,
    Clean,
}

/// An input that was not used.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LeftOut {
    /// Its path, or the name under which it came to the store.
    pub input: PathBuf,
    /// Why not, such as "given as clean, but it crashes".
    pub reason: String,
}

struct Candidate {
    input: Input,
    digest: Digest,
    bug: Option<BugId>,
}

/// The inputs that might be used, in the order of preference.
pub struct Candidates {
    crashes: Vec<Candidate>,
    clean: Vec<Candidate>,
    examples: Examples,
}

pub struct Example {
    candidate: Candidate,
    kind: Kind,
    pub profile: Profile,
}

#[derive(Default)]
pub struct Examples {
    pub used: Vec<Example>,
    pub left_out: Vec<LeftOut>,
    pub spare: usize,
    /// The content of a crash's parent, by the crash's.
    parents: HashMap<Digest, Digest>,
    labels: Labels,
}

pub fn gather(request: &Request<'_>, listener: &mut Listener<'_>) -> Result<Candidates, Error> {
    let digest = |path: &Path| Some(Digest::of(&read_file(path).ok()?));
    let pairs =
        (request.parents.iter()).filter_map(|(crash, parent)| digest(crash).zip(digest(parent)));
    let pairs = Vec::from_iter(pairs);
    let mut examples = Examples {
        parents: pairs.iter().copied().collect(),
        labels: request.labels,
        ..Examples::default()
    };
    let triaged = (request.service).classified(&request.target.name, MOST_LOOKED_UP)?;
    let crashes = match &request.crashes {
        Some(files) => with_bugs(examples.read(files, listener)?, &triaged),
        None => triaged.into_iter().filter_map(stored_crash).collect(),
    };
    let clean = examples.read(&request.clean, listener)?;
    if request.labels == Labels::Parents {
        let (parents, clean) = first_parents(&pairs, &crashes, clean);
        examples.require_enough(parents.len(), clean.len())?;
        return Ok(Candidates {
            crashes: each_bug_in_turn(parents),
            clean,
            examples,
        });
    }
    examples.require_enough(crashes.len(), clean.len())?;

    let parent = |crash: &Candidate| examples.parents.get(&crash.digest);
    let parents = crashes.iter().filter_map(parent).collect();
    Ok(Candidates {
        clean: parents_first(clean, &parents, request.most_clean / CLEAN_TO_A_PARENT),
        crashes: each_bug_in_turn(crashes),
        examples,
    })
}

/// The entries that led to each bug's first crashes, with that bug, and then all the others.
/// `pairs` are crashes and their parents, the earliest first.
fn first_parents(
    pairs: &[(Digest, Digest)],
    crashes: &[Candidate],
    mut clean: Vec<Candidate>,
) -> (Vec<Candidate>, Vec<Candidate>) {
    let bugs: HashMap<_, _> = crashes.iter().map(|it| (it.digest, it.bug)).collect();
    let (mut seen, mut led_to) = (HashMap::<_, usize>::new(), HashMap::new());
    for (crash, parent) in pairs {
        if let Some(&Some(bug)) = bugs.get(crash) {
            let earlier = seen.entry(bug).or_default();
            if *earlier < FIRST_CRASHES {
                led_to.entry(parent).or_insert(bug);
            }
            *earlier += 1;
        }
    }
    for entry in &mut clean {
        entry.bug = led_to.get(&entry.digest).copied();
    }
    clean.into_iter().partition(|it| it.bug.is_some())
}

/// A hang or a leak is a bug, but its run does not end in a crash.
fn stored_crash(triaged: Classified) -> Option<Candidate> {
    (!matches!(triaged.kind, Fault::Timeout | Fault::Leak)).then(|| Candidate {
        digest: triaged.crash.input,
        bug: Some(triaged.bug),
        input: Input::Stored(triaged.crash.into()),
    })
}

fn with_bugs(mut files: Vec<Candidate>, triaged: &[Classified]) -> Vec<Candidate> {
    let bugs: HashMap<_, _> = triaged.iter().map(|it| (it.crash.input, it.bug)).collect();
    for file in &mut files {
        file.bug = bugs.get(&file.digest).copied();
    }
    files
}

/// So that a limit on crashes falls on the bugs that have the most.
fn each_bug_in_turn(mut crashes: Vec<Candidate>) -> Vec<Candidate> {
    crashes.sort_by_key(|crash| crash.digest);
    let mut turns: HashMap<_, usize> = HashMap::new();
    let mut in_turn = BTreeMap::new();
    for crash in crashes {
        let turn = turns.entry(crash.bug).or_default();
        *turn += 1;
        in_turn.insert((*turn, crash.digest), crash);
    }
    in_turn.into_values().collect()
}

fn parents_first(clean: Vec<Candidate>, parents: &HashSet<&Digest>, most: usize) -> Vec<Candidate> {
    let mut wanted = 0..most;
    let is_first = |it: &Candidate| parents.contains(&it.digest) && wanted.next().is_some();
    let (mut first, rest): (Vec<_>, Vec<_>) = clean.into_iter().partition(is_first);
    first.extend(rest);
    first
}

/// The content of the first few inputs.
fn probes<'a>(inputs: impl Iterator<Item = &'a Candidate>, service: &Service) -> Vec<Vec<u8>> {
    let read = |candidate: &Candidate| candidate.input.read(service).ok();
    inputs.filter_map(read).take(PROBES).collect()
}

/// A machine's speed drifts. If one kind ran after the other, a model could learn that from the clocks.
fn evenly_mixed<T>([one, other]: [Vec<T>; 2]) -> Vec<T> {
    let spread = |all: Vec<T>, stride: usize| (0..).map(move |at| at * stride).zip(all);
    let strides = (other.len(), one.len());
    let all = spread(one, strides.0).chain(spread(other, strides.1));
    all.sorted_by_key(|it| it.0).map(|it| it.1).collect()
}

impl Candidates {
    /// The content of a few clean inputs.
    pub fn probes(&self, service: &Service) -> Vec<Vec<u8>> {
        probes(self.clean.iter(), service)
    }

    /// Profiles candidates until there are as many good ones as were asked for, or no more.
    pub fn profile(
        self,
        request: &Request<'_>,
        profiles: &mut Profiles<'_>,
        listener: &mut Listener<'_>,
    ) -> Result<Examples, Error> {
        let mut examples = self.examples;
        let mut kinds = [
            (Kind::Crash, self.crashes.into_iter(), request.most_crashes),
            (Kind::Clean, self.clean.into_iter(), request.most_clean),
        ];
        let expected: usize = kinds
            .iter()
            .map(|(_, all, most)| all.len().min(*most))
            .sum();
        let (mut done, mut hangs) = (0, 0);
        loop {
            let batch = evenly_mixed(kinds.each_mut().map(|(kind, rest, most)| {
                let wanted = *most - examples.of(*kind).count();
                Vec::from_iter(rest.take(wanted).map(|it| (*kind, it)))
            }));
            if batch.is_empty() {
                break;
            }
            let inputs: Vec<_> = batch.iter().map(|(_, it)| &it.input).collect();
            let results = profiles.of_all(&inputs, &mut |profile| {
                done += 1;
                hangs += usize::from(profile.is_some_and(|it| it.ending == Ending::Hung));
                if (done, hangs) == (MOST_FIRST_HANGS, MOST_FIRST_HANGS) {
                    return Err(Error::AllHang(hangs));
                }
                tell(listener, Progress::Profiling(done, expected.max(done)))
            })?;
            for ((kind, candidate), result) in batch.into_iter().zip(results) {
                examples.admit(candidate, kind, result, listener)?;
            }
        }
        examples.spare += kinds.iter().map(|it| it.1.len()).sum::<usize>();
        if request.shuffles {
            examples.shuffle(request.seed);
        }
        examples.used.sort_by_key(|it| it.kind == Kind::Clean);
        let count = |kind| examples.of(kind).count();
        examples.require_enough(count(Kind::Crash), count(Kind::Clean))?;
        Ok(examples)
    }
}

impl Examples {
    fn require_enough(&self, sought: usize, clean: usize) -> Result<(), Error> {
        match (sought, clean, self.labels) {
            (..MIN_EXAMPLES, _, Labels::Crashes) => Err(Error::TooFewCrashes(sought)),
            (..MIN_EXAMPLES, _, Labels::Parents) => Err(Error::TooFewParents(sought)),
            (_, ..MIN_EXAMPLES, _) => Err(Error::TooFewClean(clean)),
            _ => Ok(()),
        }
    }

    /// Deals the profiles out afresh, so that no label has anything to do with its counts.
    fn shuffle(&mut self, seed: u64) {
        let place =
            |it: &Example| Digest::of_parts([it.candidate.digest.as_ref(), &seed.to_le_bytes()]);
        let dealt = self.used.iter().sorted_by_cached_key(|it| place(it));
        let profiles = Vec::from_iter(dealt.map(|it| it.profile.clone()));
        for (example, profile) in self.used.iter_mut().zip(profiles) {
            example.profile = profile;
        }
    }

    pub fn of(&self, kind: Kind) -> impl Iterator<Item = &Example> {
        self.used.iter().filter(move |example| example.kind == kind)
    }

    /// The bugs of the crashes, each once.
    pub fn bugs(&self) -> Vec<BugId> {
        let bugs = self.used.iter().filter_map(|it| it.candidate.bug);
        bugs.sorted().dedup().collect()
    }

    pub fn labels(&self) -> Vec<Label> {
        let bugs = self.bugs();
        let clean = (self.used.iter().zip(0..)).filter(|(it, _)| it.kind == Kind::Clean);
        let rows: HashMap<_, _> = clean.map(|(it, row)| (it.candidate.digest, row)).collect();
        let label = |Example {
                         candidate, kind, ..
                     }: &Example| match kind {
            Kind::Clean => Label::Clean,
            Kind::Crash => Label::Crash {
                bug: candidate.bug.and_then(|bug| bugs.binary_search(&bug).ok()),
                parent: (self.parents.get(&candidate.digest)).and_then(|it| rows.get(it).copied()),
            },
        };
        self.used.iter().map(label).collect()
    }

    /// The content of a few inputs of each kind.
    pub fn probes(&self, service: &Service) -> Vec<Vec<u8>> {
        let of_kind = |kind| probes(self.of(kind).map(|it| &it.candidate), service);
        [Kind::Crash, Kind::Clean].map(of_kind).concat()
    }

    /// The files that differ in content, in the order of their hashes.
    fn read(
        &mut self,
        files: &[PathBuf],
        listener: &mut Listener<'_>,
    ) -> Result<Vec<Candidate>, Error> {
        let mut distinct = BTreeMap::new();
        for path in files {
            match read_file(path) {
                Ok(content) => _ = distinct.entry(Digest::of(&content)).or_insert(path),
                Err(reason) => self.leave_out(path, reason, listener)?,
            }
        }
        let candidates = distinct.into_iter().map(|(digest, path)| Candidate {
            input: Input::File(path.clone()),
            digest,
            bug: None,
        });
        Ok(candidates.collect())
    }

    fn admit(
        &mut self,
        candidate: Candidate,
        kind: Kind,
        result: Result<Profile, String>,
        listener: &mut Listener<'_>,
    ) -> Result<(), Error> {
        let (expected, given_as) = match (kind, self.labels) {
            (Kind::Crash, Labels::Crashes) => (Ending::Crashed, "a crash"),
            _ => (Ending::Clean, "clean"),
        };
        let reason = match result {
            Ok(profile) if profile.ending == expected => {
                self.used.push(Example {
                    candidate,
                    kind,
                    profile,
                });
                return Ok(());
            }
            Ok(profile) => format!("given as {given_as}, but it {}", profile.ending.words()),
            Err(reason) => reason,
        };
        self.leave_out(candidate.input.name(), reason, listener)
    }

    fn leave_out(
        &mut self,
        input: &Path,
        reason: String,
        listener: &mut Listener<'_>,
    ) -> Result<(), Error> {
        let input = input.to_owned();
        let left_out = LeftOut { input, reason };
        tell(listener, Progress::LeftOut(&left_out))?;
        self.left_out.push(left_out);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn candidate(number: u8, bug: u8) -> Candidate {
        Candidate {
            input: Input::File(number.to_string().into()),
            digest: Digest::of(&[number]),
            bug: Some(Digest::of(&[bug]).into()),
        }
    }

    #[test]
    fn a_rare_bug_is_not_crowded_out() {
        let crashes = (0..100).map(|number| candidate(number, number.min(2)));
        let first: HashSet<_> = (each_bug_in_turn(crashes.collect()).iter().take(3))
            .map(|crash| crash.bug)
            .collect();
        assert_eq!(first.len(), 3);
    }

    #[test]
    fn only_so_many_parents_come_first() {
        let digests = [7, 8, 9].map(|number| Digest::of(&[number]));
        let clean = (0..10).map(|number| candidate(number, 0)).collect();
        let clean = parents_first(clean, &digests.iter().collect(), 2);
        let names: String = clean
            .iter()
            .map(|it| it.input.name().to_string_lossy())
            .collect();
        assert_eq!(names, "7801234569");
    }

    #[test]
    fn only_the_parents_of_a_bugs_first_crashes_are_sought() {
        // Crashes 10 to 14 are of one bug and 15 is of another. Each came from the entry ten below.
        let crashes = Vec::from_iter((10..16).map(|number| candidate(number, number / 15)));
        let pairs = Vec::from_iter((0..6).map(|it| (Digest::of(&[it + 10]), Digest::of(&[it]))));
        let clean = (0..8).map(|number| candidate(number, 9)).collect();
        let (parents, others) = first_parents(&pairs, &crashes, clean);
        let names = |all: &[Candidate]| {
            String::from_iter(all.iter().map(|it| it.input.name().to_string_lossy()))
        };
        assert_eq!([names(&parents), names(&others)], ["0125", "3467"]);
        assert_eq!(parents[3].bug, crashes[5].bug);
    }

    #[test]
    fn each_kind_is_spread_over_the_whole_batch() {
        let mixed = |one: &str, other: &str| {
            String::from_iter(evenly_mixed([one, other].map(|it| it.chars().collect())))
        };
        assert_eq!(mixed("AB", "abcdef"), "AabcBdef");
        assert_eq!(mixed("", "abc"), "abc");
    }
}
