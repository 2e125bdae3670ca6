//! What is known of a program without running it.

use crate::library::{self, Routine};
use rootward_symbols::{AddressSpace, Function, MappedFile, Symbols};
use rootward_timeline::Mapping;
use rootward_x86::{Flow, Target, decode};

/// A program's functions, in the addresses of one process.
pub trait Code {
    /// The file's bytes from an address to the end of its segment. Empty if there are none.
    fn bytes(&self, address: u64) -> &[u8];

    /// The function that holds an instruction.
    fn function(&self, pc: u64) -> Option<Function>;

    /// The symbol that the loader binds to a slot.
    fn import_at(&self, slot: u64) -> Option<&str>;

    /// The library routine that a call or a jump leads to, past any stub.
    fn routine(&self, target: Target) -> Option<Routine> {
        match target {
            Target::Slot(slot) => library::routine(self.import_at(slot)?),
            Target::Computed(_) => None,
            Target::Direct(address) => {
                let function = self.function(address).filter(|it| it.entry == address)?;
                let mut opening = decode(self.bytes(address), address).take(2);
                match opening.find(|it| !it.is_padding()).map(|it| it.flow) {
                    Some(Flow::Jump(slot @ Target::Slot(_))) if function.names.is_empty() => {
                        self.routine(slot)
                    }
                    _ => function.names.iter().find_map(|it| library::routine(it)),
                }
            }
        }
    }
}

impl Code for AddressSpace {
    fn bytes(&self, address: u64) -> &[u8] {
        self.bytes(address)
    }

    fn function(&self, pc: u64) -> Option<Function> {
        self.function(pc)
    }

    fn import_at(&self, slot: u64) -> Option<&str> {
        self.import_at(slot)
    }
}

/// What the addresses of a process with these mappings mean.
pub fn address_space(symbols: &Symbols, mappings: &[Mapping]) -> AddressSpace {
    let files = mappings.iter().filter(|it| it.path.is_absolute());
    symbols.address_space(files.map(|it| MappedFile {
        range: it.range.clone(),
        file_offset: it.file_offset,
        path: it.path.clone(),
    }))
}
