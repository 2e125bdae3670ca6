// Faults in `unsafe` code. The runtime's own SIGSEGV handler sees each of them first, except that a
// debug build checks for null and panics.
//
// bug offset: out-of-bounds ["oABCD", "oPQRS"]
// bug detached: null-dereference|panic ["d"]
// clean: ["k"]
use std::io::Read;

struct View {
    cells: Vec<u64>,
    offset: usize,
    header: *const [u64; 2],
}

#[inline(never)]
fn word_at(input: &[u8], offset: usize) -> u32 {
    u32::from_be_bytes(input[offset..offset + 4].try_into().unwrap())
}

#[inline(never)]
fn edit(view: &mut View, input: &[u8]) {
    match input[0] {
        b'o' => view.offset = word_at(input, 1) as usize, // cause: offset
        b'd' => view.header = std::ptr::null(),           // cause: detached
        _ => {}
    }
}

#[inline(never)]
fn total(view: &View) -> u64 {
    unsafe { *view.cells.as_ptr().add(view.offset) + (*view.header)[1] }
}

fn main() {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input).unwrap();
    let mut view = View {
        cells: vec![1, 2, 3],
        offset: 0,
        header: &[4, 5],
    };
    edit(&mut view, &input);
    println!("{}", total(&view));
}
