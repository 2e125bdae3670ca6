// A struct is laid over a buffer that has grown, and an assertion on one field fails. Whether
// growing moved the buffer depends on the input's length, and makes no second bug.
//
// builds: rustc-O0-unwind rustc-O3-checked
// bug scale: panic ["tZ", "tZ12", "hZ and twenty more bytes", "pZ followed by enough readings to need a larger block from the start, and then some"]
// scale never says: a guess
// clean: ["t\u0002", "h\u0005 and twenty more bytes"]
use std::io::Read;

#[repr(C)]
struct Reading {
    sensor: u8,
    scale: u8,
    digits: [u8; 6],
}

#[inline(never)]
fn with_slack(bytes: &[u8]) -> Vec<u8> {
    let mut block = Vec::from(bytes);
    block.resize(bytes.len() + size_of::<Reading>(), b'0');
    block
}

#[inline(never)]
fn print(block: &[u8]) {
    let reading = unsafe { &*(block.as_ptr() as *const Reading) }; // cause: scale
    assert!(reading.scale <= 6); // cause: scale
    println!("{} {:?}", reading.sensor, reading.digits);
}

fn main() {
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).unwrap();
    print(&with_slack(&bytes));
}
