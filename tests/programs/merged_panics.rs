// Two index checks share one call to the panic when optimised. Only the message tells their lines apart.
//
// builds: rustc-O0-unwind rustc-O3-checked
// bug deposit: panic ["+\u0009", "-\u0001+z"]
// bug loan: panic ["-\u0007", "+\u0002-z"]
// deposit crashes at: savings[account]
// loan crashes at: debts[account]
// clean: ["+\u0004-\u0002"]
use std::io::Read;

fn main() {
    let mut orders = Vec::new();
    std::io::stdin().read_to_end(&mut orders).unwrap();
    let (mut savings, mut debts) = (vec![0_u8; 5], vec![0_u8; 3]);
    for order in orders.chunks_exact(2) {
        let account = order[1] as usize; // cause: deposit, loan
        if order[0] == b'+' {
            savings[account] = 1; // cause: deposit
        } else if order[0] == b'-' {
            debts[account] ^= 2; // cause: loan
        }
    }
    println!("{savings:?} {debts:?}");
}
