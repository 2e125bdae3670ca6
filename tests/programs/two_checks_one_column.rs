// A division and a product in one expression each panic, and their messages name the same column.
//
// builds: rustc-O0-unwind rustc-O3-checked
// bug lanes: panic ["\u0004\u0000", "z\u0000"]
// bug width: panic ["z\u0001", "\u00f0\u0002"]
// clean: ["\u0004\u0002"]
use std::io::Read;

fn main() {
    let mut header = [0_u8; 2];
    std::io::stdin().read_exact(&mut header).unwrap();
    let [width, lanes] = header;
    println!("{} bits a lane", width / lanes * 8); // cause: lanes, width
}
