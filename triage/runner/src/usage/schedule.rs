//! How long a run's threads have worked, and how long they have waited for a processor.

use super::ids_in;
use nix::unistd::Pid;
use std::collections::HashMap;
use std::fs;
use std::sync::LazyLock;
use std::time::Duration;

static PROCESSORS: LazyLock<u32> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, |it| it.get() as u32));

#[derive(Default)]
pub struct Schedule {
    /// The last that was seen of each live thread: its work and its wait.
    threads: HashMap<Pid, (Duration, Duration)>,
    worked: Duration,
    waited: Duration,
    longest_work: Duration,
}

impl Schedule {
    /// Gives the number of threads.
    pub fn update(&mut self, processes: &[Pid]) -> u64 {
        let before = std::mem::take(&mut self.threads);
        for process in processes {
            let folder = format!("/proc/{process}/task");
            for thread in ids_in(&folder) {
                let (old_work, old_wait) = before.get(&thread).copied().unwrap_or_default();
                let text = fs::read_to_string(format!("{folder}/{thread}/schedstat"));
                let text = text.unwrap_or_default();
                let mut times = text
                    .split(' ')
                    .flat_map(str::parse)
                    .map(Duration::from_nanos);
                let (work, wait) = (times.next().zip(times.next())).unwrap_or((old_work, old_wait));
                self.worked += work.saturating_sub(old_work);
                self.waited += wait.saturating_sub(old_wait);
                self.longest_work = self.longest_work.max(work);
                self.threads.insert(thread, (work, wait));
            }
        }
        self.threads.len() as u64
    }

    /// Threads also wait for each other, and side by side, so their work sets a floor.
    pub fn without_load(&self, elapsed: Duration) -> Duration {
        let least = self.longest_work.max(self.worked / *PROCESSORS);
        elapsed.saturating_sub(self.waited).max(least).min(elapsed)
    }
}
