//! Commits the fault that its argument names.

fn recurse(depth: u64) -> u64 {
    if depth == u64::MAX { 0 } else { recurse(depth + 1) + 1 }
}

extern "C" fn callback() {
    panic!("first line\nsecond line");
}

fn main() {
    let fault = std::env::args().nth(1).unwrap_or_default();
    match fault.as_str() {
        "index" => println!("{}", fault.as_bytes()[7]),
        "cannot-unwind" => callback(),
        "allocation" => drop(Vec::<u8>::with_capacity(1 << 46)),
        "recursion" => println!("{}", recurse(0)),
        _ => {}
    }
}
