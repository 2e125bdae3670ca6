use std::io::Read;

#[inline(never)]
fn pick(cells: &[u8], index: usize) -> u8 {
    cells[index] // @index
}

#[inline(never)]
fn first_space(text: &[u8]) -> usize {
    text.iter().position(|&byte| byte == b' ').unwrap() // @unwrap
}

fn main() {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input).unwrap();
    match input[0] {
        b'i' => println!("{}", pick(&input, input[1].into())),
        b'u' => println!("{}", first_space(&input)),
        _ => drop(std::panic::catch_unwind(|| first_space(&input))),
    }
}
