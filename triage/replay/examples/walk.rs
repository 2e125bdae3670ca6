//! Times the engine: records a run, then walks back along writes to the stack, reading at each.
//!
//! `cargo run --release -p rootward-replay --example walk -- INPUT PROGRAM [ARG...]`

use rootward_replay::{Direction, Probe, Timeline, record};
use rootward_runner::Launch;
use std::time::Instant;

const STEPS: u32 = 100;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args_os().skip(1);
    let (Some(input), Some(program)) = (arguments.next(), arguments.next()) else {
        return Err("usage: walk INPUT PROGRAM [ARG...]".into());
    };
    let mut launch = Launch::new(std::path::absolute(program)?);
    launch.args = arguments.collect();

    let started = Instant::now();
    let mut recording = record(&launch, &std::fs::read(input)?)?;
    let (mut moment, end) = recording.end();
    print!("{end:?}: recorded in {:.1?}", started.elapsed());

    let (started, mut steps) = (Instant::now(), 0);
    while steps < STEPS {
        let registers = recording.registers(moment);
        let address = registers.sp() + 8 * u64::from(steps % 5);
        let probe = Probe::Write { address, length: 8 };
        let Some(hit) = recording.search(moment, Direction::Backward, &[probe], &|_, _, _| true)?
        else {
            break;
        };
        moment = hit.moment;
        recording.read(moment, address, &mut [0; 8])?;
        steps += 1;
    }
    println!(", {steps} steps back in {:.1?}", started.elapsed());
    Ok(())
}
