// An unsafe write runs past an array into the next field. Safe code panics on that field later,
// and yet the bug is a stray write.
//
// builds: rustc-O0-unwind rustc-O3-checked
// bug moves: panic|out-of-bounds ["nnesswwne", "sseennwwsse"]
// moves never says: severity: low
// clean: ["n", "nnesswwn"]
use std::io::Read;

const PLAYERS: [&str; 2] = ["white", "black"];

#[repr(C)]
struct Game {
    moves: [u8; 8],
    player: u32,
}

#[inline(never)]
fn replay(game: &mut Game, moves: &[u8]) {
    let slots = (game as *mut Game).cast::<u8>();
    let count = moves.len().min(12); // cause: moves
    unsafe { std::ptr::copy(moves.as_ptr(), slots, count) }; // cause: moves
}

#[inline(never)]
fn print_turn(game: &Game) {
    println!("{} after {:?}", PLAYERS[game.player as usize], game.moves);
}

fn main() {
    let mut moves = Vec::new();
    std::io::stdin().read_to_end(&mut moves).unwrap();
    let mut game = Game {
        moves: [0; 8],
        player: 1,
    };
    replay(&mut game, &moves); // cause: moves
    print_turn(&game);
}
