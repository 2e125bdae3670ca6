// A loop runs for as many years as the input asks. That is too long, but it would end.
//
// bug years: timeout ["zzzzz", "ABCDE"]
// years never says: does not end
// years never says: never end
// clean: ["\u0000\u0000\u0000\u0000\u0009"]
use std::io::Read;

#[inline(never)]
fn population(years: u64) -> u64 {
    (0..years).fold(2, |count, year| (count * count + year % 7) % 1_000_003) // cause: years
}

fn main() {
    let mut digits = [0; 8];
    std::io::stdin().read_exact(&mut digits[3..]).unwrap();
    let years = u64::from_be_bytes(digits); // cause: years
    println!("{}", population(years)); // cause: years
}
