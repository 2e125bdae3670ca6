mod store {
    #[inline(always)]
    fn put(cell: *mut u32) {
        unsafe { cell.write_volatile(1) } // @fault
    }

    #[inline(never)]
    pub fn save(address: usize) -> usize {
        put(address as *mut u32); // @inlined
        address + 1
    }
}

fn main() {
    println!("{}", store::save(std::hint::black_box(8)));
}
