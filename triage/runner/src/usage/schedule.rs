//! How long a run's threads have worked, and how long they have waited for a processor.

use nix::unistd::Pid;
use procfs::process::Process;
use std::collections::HashMap;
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
            let threads = Process::new(process.as_raw()).and_then(|it| it.tasks());
            for task in threads.into_iter().flatten().flatten() {
                let thread = Pid::from_raw(task.tid);
                let (old_work, old_wait) = before.get(&thread).copied().unwrap_or_default();
                let [work, wait] = task.schedstat().map_or([old_work, old_wait], |it| {
                    [it.sum_exec_runtime, it.run_delay].map(Duration::from_nanos)
                });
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
