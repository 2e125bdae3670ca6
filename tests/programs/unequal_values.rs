// A failed `assert_eq!` gives its values on later lines of its message, and the report must quote them.
//
// builds: rustc-O0-unwind rustc-O3-checked
// bug area: panic ["\u0013\u0017pixels"]
// area says: left: 437
// area says: right: 6
// clean: ["\u0002\u0003pixels", "\u0001\u0001p"]
use std::io::Read;

#[inline(never)]
fn print_rows(width: u8, height: u8, pixels: &[u8]) {
    let area = usize::from(width) * usize::from(height); // cause: area
    assert_eq!(area, pixels.len(), "the picture is not whole"); // cause: area
    println!("{height} rows of {pixels:?}");
}

fn main() {
    let mut file = Vec::new();
    std::io::stdin().read_to_end(&mut file).unwrap();
    if let [width, height, pixels @ ..] = &file[..] {
        print_rows(*width, *height, pixels); // cause: area
    }
}
