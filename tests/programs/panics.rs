// Different panics are different bugs, although the same frames of the runtime top every stack.
//
// bug index: panic ["iA", "iz"]
// bug divisor: panic ["d\u0000"]
// bug level: panic ["l9", "lx"]
// clean: ["i\u0001", "d\u0002", "l1"]
use std::io::Read;

struct Settings {
    index: usize,
    divisor: u32,
    level: u8,
}

#[inline(never)]
fn byte_at(input: &[u8], offset: usize) -> u8 {
    input.get(offset).copied().unwrap_or(0)
}

#[inline(never)]
fn configure(settings: &mut Settings, input: &[u8]) {
    match byte_at(input, 0) {
        b'i' => settings.index = byte_at(input, 1) as usize, // cause: index
        b'd' => settings.divisor = byte_at(input, 1) as u32, // cause: divisor
        _ => settings.level = byte_at(input, 1),             // cause: level
    }
}

#[inline(never)]
fn report(settings: &Settings, table: &[u32]) {
    let entry = table[settings.index];
    println!("{}", entry / settings.divisor);
    assert!(settings.level <= b'3', "unknown level");
}

fn main() {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input).unwrap();
    let mut settings = Settings {
        index: 0,
        divisor: 1,
        level: b'0',
    };
    configure(&mut settings, &input);
    report(&settings, &[10, 20, 30]);
}
