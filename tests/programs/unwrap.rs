// A lookup fails in two ways, and its result is unwrapped. Nothing says that the lookup is wrong.
//
// bug lookup: panic ["!", "z"]
// clean: ["a"]
use std::io::Read;

#[inline(never)]
fn find(names: &[&'static str], letter: u8) -> Option<&'static str> {
    if !letter.is_ascii_lowercase() {
        eprintln!("not a letter");
        return None;
    }
    names.iter().copied().find(|n| n.as_bytes()[0] == letter)
}

#[inline(never)]
fn greet(name: Option<&str>) {
    println!("hello, {}", name.unwrap()); // cause: lookup
}

fn main() {
    let mut letter = [0];
    std::io::stdin().read_exact(&mut letter).unwrap();
    let name = find(&["ant", "bee"], letter[0]);
    greet(name);
}
