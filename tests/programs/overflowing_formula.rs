// Any step of one formula may be the first to overflow. The product beside it is another bug.
//
// builds: rustc-O3-checked
// bug mix: panic ["\u00c8\u0000\u0001", "\u0078\u0040\u0001", "\u0001\u0009\u0001"]
// bug area: panic ["\u0020\u0020\u0020"]
// clean: ["\u0004\u0002\u0003"]
use std::io::Read;

fn main() {
    let mut header = [0_u8; 3];
    std::io::stdin().read_exact(&mut header).unwrap();
    let [mid, side, depth] = header;
    let doubled = mid * 2; // cause: mix
    let left = doubled + side; // cause: mix
    let right = doubled - side; // cause: mix
    let area = side * depth; // cause: area
    println!("{left} {right} {area}");
}
