// The caller does test a method's result. The optimiser folds that test into the method's own branches.
//
// builds: rustc-O0-unwind rustc-O3-checked
// bug layout: panic ["\u0007\u0001", "\u0018\u0009", "c\u0002"]
// layout never says: is not checked
// clean: ["\u0008\u0001", "\u0018\u0002", "\u0010\u0006"]
use std::io::Read;

struct Format {
    bits: u8,
    channels: u8,
}

impl Format {
    fn can_play(&self) -> bool {
        let is_common = self.bits == 8 || self.bits == 16; // cause: layout
        is_common || (self.bits == 24 && self.channels <= 2) // cause: layout
    }
}

#[inline(never)]
fn play(format: &Format) {
    let can_play = format.can_play(); // cause: layout
    assert!(can_play, "no decoder for this layout"); // cause: layout
    println!("{} channels of {} bits", format.channels, format.bits);
}

fn main() {
    let mut header = [0; 2];
    std::io::stdin().read_exact(&mut header).unwrap();
    let [bits, channels] = header; // cause: layout
    play(&Format { bits, channels }); // cause: layout
}
