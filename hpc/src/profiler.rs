//! Measures inputs, from any thread.

use crate::hardware::cores;
use crate::meter::{Measurement, Meter};
use crate::{Error, Event, Source, noise};
use rootward_runner::Launch;
use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

/// Counts a fixed list of events over runs of one target, which it keeps started.
///
/// Only the thread that started a process can trace it, so a profiler has a thread of its own.
/// Dropping it ends that thread and all of the target's processes.
#[derive(Debug)]
pub struct Profiler {
    events: Vec<Event>,
    /// The thread ends when the sender is dropped.
    worker: Option<(Sender<Job>, JoinHandle<()>)>,
    results: Receiver<Result<Measurement, Error>>,
}

enum Job {
    Measure(Vec<u8>),
    Restart,
}

impl Profiler {
    /// Starts the target. Fails with [`Error::Uncountable`] unless every event can be counted.
    pub fn new(launch: &Launch, events: &[Event]) -> Result<Self, Error> {
        let (jobs, pending) = mpsc::channel();
        let (measured, results) = mpsc::channel();
        let (started, start) = mpsc::channel();
        let (launch, wanted) = (launch.clone(), events.to_vec());
        let start_meter = move || {
            if wanted.iter().any(|it| it.source == Source::Hardware) {
                cores::keep_to_counting_cores()?;
            }
            Meter::new(&launch, &wanted)
        };
        let work = move || match start_meter() {
            Ok(mut meter) => {
                let _ = started.send(Ok(()));
                for job in pending {
                    match job {
                        Job::Measure(input) => drop(measured.send(meter.measure(&input))),
                        Job::Restart => meter.stop_target(),
                    }
                }
            }
            Err(error) => drop(started.send(Err(error))),
        };
        let thread = thread::Builder::new().name("profiler".into()).spawn(work)?;
        let profiler = Self {
            events: events.to_vec(),
            worker: Some((jobs, thread)),
            results,
        };
        receive(&start).map(|()| profiler)
    }

    /// The events, in the order of each measurement's values.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Runs the target on an input, as often as the events need.
    ///
    /// Nothing that the input makes the target do is an error, and a later call starts it again.
    pub fn measure(&mut self, input: &[u8]) -> Result<Measurement, Error> {
        self.send(Job::Measure(input.to_vec()));
        receive(&self.results)
    }

    /// Measures each input `repeats` times. Gives for each event the share of its variance, from 0
    /// to 1, that lies between runs of one input; None if no input had two values.
    ///
    /// The inputs should differ as those to be measured do. See [`MOSTLY_NOISE`](crate::MOSTLY_NOISE).
    pub fn noise(
        &mut self,
        inputs: &[impl AsRef<[u8]>],
        repeats: usize,
    ) -> Result<Vec<Option<f64>>, Error> {
        let mut values = vec![vec![Vec::new(); inputs.len()]; self.events.len()];
        // Taking turns keeps a slow drift from looking like a difference between inputs.
        let mut turns: Vec<_> = (0..inputs.len()).collect();
        for round in 0..repeats {
            // Copies of one start are more alike than runs on different days will be.
            if round > 0 {
                self.send(Job::Restart);
            }
            let mut answered = Vec::new();
            for at in turns {
                let measured = self.measure(inputs[at].as_ref())?.values;
                if measured.iter().any(Option::is_some) {
                    answered.push(at);
                }
                for (groups, value) in values.iter_mut().zip(measured) {
                    groups[at].extend(value);
                }
            }
            turns = answered;
        }
        Ok(values.iter().map(|groups| noise::share(groups)).collect())
    }

    fn send(&self, job: Job) {
        if let Some((jobs, _)) = &self.worker {
            let _ = jobs.send(job);
        }
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.worker.take() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}

fn receive<T>(channel: &Receiver<Result<T, Error>>) -> Result<T, Error> {
    let ended = |_| io::Error::other("the profiler's thread has ended");
    channel.recv().map_err(ended)?
}
