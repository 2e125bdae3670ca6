use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn one(bytes: &[u8]) -> Instruction {
    decode(bytes, 0x1000).next().unwrap()
}

fn result(bytes: &[u8]) -> Effect {
    one(bytes).effect(Destination::Register(Reg::RESULT), 0, 8)
}

#[test]
fn idioms_for_zero_are_constants() {
    let xor_eax_eax = [0x31, 0xc0];
    let and_rax_0 = [0x48, 0x83, 0xe0, 0x00];
    for bytes in [&xor_eax_eax[..], &and_rax_0] {
        assert_eq!(result(bytes), Effect::Copy(Operand::Immediate(0)));
    }
}

#[test]
fn an_address_computation_is_a_sum() {
    let lea_eax_rdi_times_3 = [0x8d, 0x04, 0x7f];
    let edi = Operand::Register(Reg::DESTINATION.low(4));
    assert_eq!(
        result(&lea_eax_rdi_times_3),
        Effect::Sum(vec![(edi, 3), (Operand::Immediate(0), 1)])
    );
}

#[test]
fn the_upper_half_of_a_vector_store_comes_from_the_upper_lane() {
    let movups_to_rdi_from_xmm0 = [0x0f, 0x11, 0x07];
    let Effect::Copy(Operand::Register(lane)) =
        one(&movups_to_rdi_from_xmm0).effect(Destination::Memory, 8, 8)
    else {
        panic!("not a copy of a register");
    };
    assert_eq!(
        (lane.reg.dwarf_number(), lane.offset, lane.size),
        (17, 8, 8)
    );
}

#[test]
fn a_write_to_one_byte_leaves_its_neighbour_alone() {
    let mov_ah_1 = one(&[0xb4, 0x01]);
    assert!(!mov_ah_1.defines(Reg::RESULT.low(1)));
    assert!(mov_ah_1.defines(Reg::RESULT.low(2)));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn any_bytes_decode_to_copies_no_wider_than_asked(bytes: [u8; LONGEST_INSTRUCTION], offset in 0_u8..64, size in 1_u8..=8) {
        let instruction = one(&bytes);
        for destination in [Destination::Memory, Destination::Register(Reg::RESULT)] {
            if let Effect::Copy(Operand::Memory(source)) = instruction.effect(destination, offset, size) {
                prop_assert!(source.size <= 8, "{source:?}");
            }
        }
    }
}

#[test]
fn only_a_small_negative_int_is_taken_for_negative() {
    assert_eq!(likely_meaning(0xffff_fffe, 4), -2);
    assert_eq!(likely_meaning(0x9000_0000, 4), 0x9000_0000);
    assert_eq!(likely_meaning(0xfe, 1), 0xfe);
    assert_eq!(likely_meaning(u64::MAX, 8), -1);
}

#[test]
fn every_branch_can_be_sent_the_other_way() {
    for opcode in 0x70..=0x7f {
        for flags in (0..1 << 12).filter(|flags| flags & !0x8c5 == 0) {
            let branch = one(&[opcode, 0]);
            assert!(
                branch.opposite_flags(flags).is_some(),
                "{opcode:x} {flags:x}"
            );
        }
    }
}
