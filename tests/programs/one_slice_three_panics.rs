// One slice has an unchecked end. Its message differs when that is too large, too small or inside a character.
//
// builds: rustc-O0-unwind rustc-O3-checked
// bug width: panic ["z", "\u0020", "\u0001", "\u0000", "\u0006"]
// clean: ["\u0002", "\u0005", "\u0007"]
use std::io::Read;

const BULLET: usize = 2;

#[inline(never)]
fn shorten(item: &str, setting: &[u8; 1]) -> String {
    let width = usize::from(setting[0]); // cause: width
    item[BULLET..width].to_uppercase() // cause: width
}

fn main() {
    let mut setting = [0];
    std::io::stdin().read_exact(&mut setting).unwrap();
    let item = String::from("- caf\u{e9} au lait");
    println!("{}", shorten(&item, &setting));
}
