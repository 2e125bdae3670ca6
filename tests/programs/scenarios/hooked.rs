// Its panic hook prints its own words, and then aborts, exits or returns.
//
// bug aborts: panic ["a"]
// bug exits: panic ["e"]
// bug returns: panic ["r"]
use std::io::Read;

fn main() {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input).unwrap();
    let command = input[0];
    std::panic::set_hook(Box::new(move |_| {
        eprintln!("sorry");
        match command {
            b'a' => std::process::abort(),
            b'e' => std::process::exit(3),
            _ => {}
        }
    }));
    assert!(command != b'a'); // cause: aborts
    assert!(command != b'e'); // cause: exits
    assert!(command != b'r'); // cause: returns
}
