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
        (lane.reg.to_string().as_str(), lane.offset, lane.size),
        ("xmm0", 8, 8)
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
    fn branches_agree_with_comparisons(left: u32, right in prop_oneof![any::<u32>(), Just(0), Just(1 << 31)]) {
        let flags = flags_of_comparing(left.into(), right.into(), 4);
        let (below, less, equal) = (one(&[0x72, 0]), one(&[0x7c, 0]), one(&[0x74, 0]));
        prop_assert_eq!(below.condition_holds(flags), left < right);
        prop_assert_eq!(less.condition_holds(flags), (left as i32) < right as i32);
        prop_assert_eq!(equal.condition_holds(flags), left == right);
    }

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
fn only_exact_arithmetic_has_a_formula() {
    let (eax, ebx) = (Reg::RESULT.low(4), Reg::general().nth(3).unwrap().low(4));
    let sub_eax_ebx = [0x29, 0xd8];
    let difference = Formula::Add(Operand::Register(ebx), -1);
    assert_eq!(one(&sub_eax_ebx).formula(), Some((eax, difference)));

    let adc_eax_ebx = [0x11, 0xd8];
    let mov_ah_bl = [0x88, 0xdc];
    let lea_rax_from_ebx = [0x67, 0x48, 0x8d, 0x03];
    let shr_eax_1 = [0xd1, 0xe8];
    for bytes in [&adc_eax_ebx[..], &mov_ah_bl, &lea_rax_from_ebx, &shr_eax_1] {
        assert_eq!(one(bytes).formula(), None, "{bytes:x?}");
    }
}
