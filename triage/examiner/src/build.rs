//! A build's code, as the tracer and the slice ask for it.

use crate::user_code::{UserCode, is_harness};
use rootward_finding::Place;
use rootward_slice::Program;
use rootward_symbols::{AddressSpace, Function};
use rootward_tracer::Code;

pub(crate) struct Build<'a> {
    pub space: &'a AddressSpace,
    pub user_code: &'a UserCode<'a>,
}

impl Code for Build<'_> {
    fn bytes(&self, address: u64) -> &[u8] {
        self.space.bytes(address)
    }

    fn function(&self, pc: u64) -> Option<Function> {
        self.space.function(pc)
    }

    fn import_at(&self, slot: u64) -> Option<&str> {
        self.space.import_at(slot)
    }
}

impl Program for Build<'_> {
    fn places(&self, pc: u64) -> Vec<Place> {
        self.space.places(pc)
    }

    fn is_user(&self, place: &Place) -> bool {
        self.user_code.contains(place)
    }

    fn is_harness(&self, place: &Place) -> bool {
        is_harness(place)
    }

    fn space(&self) -> Option<&AddressSpace> {
        Some(self.space)
    }
}
