use std::io::Read;

fn main() {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input).unwrap();
    let (table, mut slots, mut last) = (vec![2, 3, 5], vec![0; 4], 0);
    for pair in input.chunks_exact(2) {
        let number = usize::from(pair[1]);
        match pair[0] {
            b'l' => last = table[number], // @load
            b's' => slots[number] = last, // @store
            b'[' => last = input[1..number].len(),
            _ => assert_eq!(number, 0, "a gap\n\nfollows"),
        }
    }
    println!("{last} {slots:?}");
}
