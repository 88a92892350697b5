//! Tables of operations and the dispatches that they get.

use webgemm_abi::kernels::{GRID_WIDTH, UNITS};

use super::heuristics::product::MAX_PARTIAL_BYTES;
use super::team::TeamPlan;
use super::{Abilities, Dispatch, Profile, plan, profile, stores_narrow, variants};
use crate::backend::Plan;
use crate::codes::{DType, Function, Normalization, Reduction, Semiring};
use crate::layout::dims;
use crate::op::fixtures::{
    F32, FOUR_BIT, cached_attention, contiguous, exact_product, output, product, strided, transposed_b, with_weights,
};
use crate::op::{
    Argument, Attention, BufferId, Map, MapStep, Normalize, Op, Operand, Output, Part, Product, Reduce, Rhs, TopK,
    Value,
};
use crate::tuning::{Choices, Class};

pub const LARGE: Abilities = Abilities {
    max_buffer_bytes: 1 << 31,
    shared_bytes: 48 << 10,
    subgroup_size: 32,
    packed_dot: true,
    unpacks_f16: true,
    profile: &profile::LARGE,
};
/// It has only what WebGPU guarantees.
const SMALL: Abilities = Abilities {
    max_buffer_bytes: 128 << 20,
    shared_bytes: 16 << 10,
    subgroup_size: 0,
    packed_dot: false,
    unpacks_f16: false,
    profile: &profile::INTEGRATED,
};

const RESULT: usize = 9;

fn plan_on(gpu: &Abilities, op: Op, len: usize) -> Plan<Dispatch> {
    plan(&op, &output(RESULT, len), gpu, &Choices::default())
}

fn plan_product(gpu: &Abilities, op: &Product) -> Plan<Dispatch> {
    plan_on(gpu, Op::Product(op.clone()), op.shape.iter().product())
}

fn map(function: Function, shape: &[usize]) -> Map {
    Map::new(dims(shape), function, DType::F32, &[contiguous(0, shape)])
}

fn shaders(plan: &Plan<Dispatch>) -> Vec<&'static str> {
    plan.work.iter().map(|dispatch| dispatch.shader).collect()
}

/// Checks that each dispatch reads what the one before it wrote, and that only the last writes the result.
fn assert_passes_follow(plan: &Plan<Dispatch>) {
    for [earlier, later] in plan.work.array_windows() {
        assert!(matches!(earlier.output, Value::Temporary(_)), "{earlier:?}");
        assert_eq!(later.inputs[0], Some(earlier.output));
    }
    assert_eq!(plan.work.last().map(|dispatch| dispatch.output), Some(Value::Slot(RESULT)));
}

#[test]
fn products_get_the_kernel_for_their_shape_and_gpu() {
    for (gpu, op, expected) in [
        (&LARGE, product([4096; 3]), &["tile-128x64-quads"][..]),
        (&LARGE, product([4096, 4096, 4095]), &["tile-128x64"]),
        (&SMALL, product([2048; 3]), &["tile-32x32-quads"]),
        (&LARGE, product([1, 256, 4096]), &["gemv-1"]),
        (&LARGE, transposed_b([1, 4096, 4096]), &["gemv-1"]),
        (&SMALL, with_weights([1, 4096, 4096], FOUR_BIT, 4096, false), &["gemv-1"]),
        (&SMALL, with_weights([1, 4096, 4096], FOUR_BIT, 4096, true), &["gemv-1"]),
        (&LARGE, with_weights([1, 4096, 4096], FOUR_BIT, 4096, true), &["rounded-gemv"]),
        (&LARGE, with_weights([4096; 3], FOUR_BIT, 4096, true), &["round-rows", "rounded-64x64"]),
        (&LARGE, with_weights([4096; 3], FOUR_BIT, 4096, false), &["tile-128x64-quads"]),
        (&LARGE, Product { semiring: Semiring::MinSum, ..product([1, 1 << 16, 64]) }, &["extreme-32x32"]),
        (&LARGE, product([64, 1 << 16, 64]), &["tile-64x64-quads", "add-splits"]),
    ] {
        let plan = plan_product(gpu, &op);
        assert_eq!(shaders(&plan), expected, "{op:?}");
        assert_passes_follow(&plan);
    }
}

#[test]
fn exact_products_of_few_rows_get_a_gemv() {
    for (gpu, shape, expected) in [
        (&LARGE, [2, 4096, 8192], "dot-gemv"),
        (&LARGE, [3, 4096, 8192], "dot-64x64"),
        (&LARGE, [16, 4096, 1024], "dot-gemv"),
        (&LARGE, [17, 4096, 1024], "dot-32x32"),
        (&SMALL, [1, 4096, 1024], "bytes-gemv"),
    ] {
        assert_eq!(shaders(&plan_product(gpu, &exact_product(shape))), [expected], "{shape:?}");
    }
}

#[test]
fn one_exact_row_is_tuned_apart_from_a_few() {
    let mut choices = Choices::default();
    choices.set(Class::IntegerSkinny, Some(0));
    for (m, expected) in [(2, "dot-gemv"), (3, "bytes-32x32")] {
        let op = Op::Product(exact_product([m, 64, 64]));
        assert_eq!(plan(&op, &output(RESULT, m * 64), &LARGE, &choices).variant, expected);
    }
}

#[test]
fn only_sums_of_products_widen_f16_in_hardware() {
    for (semiring, differs) in [(Semiring::SumProduct, true), (Semiring::MinSum, false)] {
        let op = Product { semiring, ..product([64; 3]) };
        let overrides = |unpacks_f16| plan_product(&Abilities { unpacks_f16, ..LARGE }, &op).work.remove(0).overrides;
        assert_eq!(overrides(true) != overrides(false), differs, "{semiring}");
    }
}

#[test]
fn a_float_product_stores_f16_itself_if_its_rows_are_whole_words() {
    let ops = [product([3, 4, 6]), product([3, 4, 5]), exact_product([3, 4, 8])];
    assert_eq!(ops.map(|op| stores_narrow(&Op::Product(op))), [true, false, false]);
}

#[test]
fn a_transposed_input_with_long_rows_is_read_in_stripes() {
    // Stripes pad each row to a whole number of them.
    for (row_length, workgroups) in [(128, 128), (129, 192), (192, 192), (193, 256)] {
        let op = Map::new(dims(&[1024, row_length]), Function::Neg, DType::F32, &[strided(0, &[1, 1024])]);
        assert_eq!(plan_on(&LARGE, Op::Map(op), 1024 * row_length).work[0].workgroups, [workgroups, 1]);
    }
}

#[test]
fn no_tuning_gives_very_short_rows_a_large_team() {
    let op = Op::Reduce(Reduce { shape: dims(&[4096, 3]), kind: Reduction::Sum, x: contiguous(0, &[4096, 3]) });
    let mut choices = Choices::default();
    choices
        .set(Class::ReduceAcross, variants(&LARGE, Class::ReduceAcross).iter().position(|&name| name == "workgroup"));
    assert_eq!(plan(&op, &output(RESULT, 4096), &LARGE, &choices).work[0].workgroups, [16, 1]);
}

#[test]
fn a_workgroup_takes_many_tiny_products() {
    let b = Rhs::Matrix(contiguous(1, &[6400, 3, 4]));
    let op = Product { shape: dims(&[6400, 4, 4]), a: contiguous(0, &[6400, 4, 3]), b, ..product([4, 3, 4]) };
    let work = plan_product(&LARGE, &op).work;
    assert_eq!((work[0].shader, work[0].workgroups), ("direct-4x4", [100, 1]));
}

#[test]
fn a_team_has_only_the_workgroup_memory_that_it_needs() {
    for (size, subgroups, spacing, expected) in
        [(1, false, 1, 1), (32, true, 1, 1), (256, true, 1, 8), (32, true, 8, 256), (2, false, 1, 256)]
    {
        assert_eq!(TeamPlan { size, subgroups }.scratch(spacing, &LARGE).0, expected, "{size}, {subgroups}, {spacing}");
    }
}

#[test]
fn no_dispatch_is_longer_than_its_profile_allows() {
    let (op, out) = (Op::Product(product([8192; 3])), output(RESULT, 1 << 26));
    let mut choices = Choices::default();
    for (index, profile) in profile::PROFILES.into_iter().enumerate() {
        choices.set(Class::Device, Some(index));
        let work = plan(&op, &out, &LARGE, &choices).work;
        assert_eq!(work.len() as u64, op.cost(&out).div_ceil(profile.longest_dispatch()), "{profile:?}");
    }
    assert_eq!(plan(&op, &out, &SMALL, &Choices::default()).work.len(), 23);
}

#[test]
fn an_adapter_suggests_a_profile() {
    for (vendor, architecture, expected) in [
        ("nvidia", "", "large"),
        ("nvidia", "lovelace", "discrete"),
        ("intel", "gen-12lp", "integrated"),
        ("apple", "metal-3", "integrated"),
        ("qualcomm", "adreno-7xx", "mobile"),
        ("", "", "integrated"),
    ] {
        assert_eq!(Profile::suggested_by(vendor, architecture).name, expected);
    }
}

#[test]
fn a_tuning_of_floats_holds_for_quantized_weights_unless_a_may_be_rounded() {
    let mut choices = Choices::default();
    choices.set(Class::ProductLarge, Some(0));
    for (round_a, expected) in [(false, "tile-32x32"), (true, "rounded-64x64")] {
        let op = Op::Product(with_weights([4096; 3], FOUR_BIT, 4096, round_a));
        assert_eq!(plan(&op, &output(RESULT, 1 << 24), &LARGE, &choices).variant, expected);
    }
}

#[test]
fn partial_sums_stay_within_their_limit() {
    for side in [1, 31, 256, 1000, 2048] {
        let bytes: usize = plan_product(&LARGE, &product([side, 1 << 18, side])).temporaries.iter().sum();
        assert!(bytes <= MAX_PARTIAL_BYTES, "{side}: {bytes}");
    }
}

#[test]
fn each_piece_of_weights_has_its_own_dispatch() {
    let plan = plan_product(&SMALL, &with_weights([3, 32, 40], F32, 16, false));
    let weights: Vec<_> = plan.work.iter().map(|dispatch| dispatch.inputs[1]).collect();
    assert_eq!(weights, [0, 16, 32].map(|id| Some(Value::Buffer(BufferId(id)))));
    assert!(plan.work.iter().all(|dispatch| dispatch.output == Value::Slot(RESULT)));
}

#[test]
fn variants_keep_the_names_that_tunings_store() {
    let floats = ["tile-32x32", "tile-16x64", "tile-64x64", "tile-128x64", "gemv-1", "gemv-4", "direct-4x4"];
    for (gpu, class, expected) in [
        (&LARGE, Class::ProductLarge, &floats[..]),
        (&LARGE, Class::IntegerLarge, &["bytes-32x32", "dot-32x32", "dot-64x64", "bytes-gemv", "dot-gemv"]),
        (&SMALL, Class::Device, &["mobile", "integrated", "discrete", "large"]),
        (&SMALL, Class::IntegerLarge, &["bytes-32x32", "bytes-gemv"]),
        (&LARGE, Class::ReduceLong, &["unit", "team-16", "workgroup", "subgroup", "workgroup-of-subgroups"]),
        (&SMALL, Class::ReduceLong, &["unit", "team-16", "workgroup"]),
    ] {
        assert_eq!(variants(gpu, class), expected);
    }
}

#[test]
fn a_tuning_overrules_the_estimate() {
    let (op, out) = (Op::Product(product([1024; 3])), output(RESULT, 1 << 20));
    let mut choices = Choices::default();
    for (index, name) in variants(&SMALL, Class::ProductLarge).into_iter().enumerate() {
        choices.set(Class::ProductLarge, Some(index));
        assert_eq!(plan(&op, &out, &SMALL, &choices).variant, name);
    }
}

#[test]
fn a_new_length_needs_no_new_pipeline() {
    let [short, long] = [64, 4096].map(|rows| plan_on(&LARGE, Op::Map(map(Function::Neg, &[rows, 8])), rows * 8));
    assert_eq!(short.work[0].overrides, long.work[0].overrides);
    assert_ne!(short.work[0].parameters, long.work[0].parameters);
}

#[test]
fn a_wide_grid_wraps_into_rows() {
    let row = 4 * UNITS * GRID_WIDTH as usize;
    for (len, expected) in [(1, [1, 1]), (4 * UNITS + 1, [2, 1]), (row, [GRID_WIDTH, 1]), (row + 1, [GRID_WIDTH, 2])] {
        assert_eq!(plan_on(&LARGE, Op::Map(map(Function::Neg, &[len])), len).work[0].workgroups, expected, "{len}");
    }
}

#[test]
fn a_part_that_cuts_through_quads_is_filled_by_a_copy() {
    let negate_then = |function| {
        let mut chain = map(Function::Neg, &[3, 8]);
        chain.steps.push(MapStep { function, arguments: [Argument::Step(0)].into_iter().collect() });
        chain
    };
    for (op, first_column, expected) in [
        (map(Function::Identity, &[3, 8]), 4, &["map"][..]),
        (map(Function::Identity, &[3, 8]), 1, &["copy-to-part"]),
        (map(Function::Neg, &[3, 8]), 1, &["map", "copy-to-part"]),
        (negate_then(Function::Relu), 4, &["arithmetic-chain"]),
        (negate_then(Function::Exp), 4, &["map-chain"]),
        (negate_then(Function::Exp), 2, &["map-chain", "copy-to-part"]),
    ] {
        let out = Output { part: Some(Part { first_column, columns: 8, row_length: 12 }), ..output(RESULT, 24) };
        let plan = plan(&Op::Map(op), &out, &SMALL, &Choices::default());
        assert_eq!(shaders(&plan), expected, "from column {first_column}");
        assert_passes_follow(&plan);
    }
}

#[test]
fn reductions_take_more_passes_when_their_rows_are_few_and_long() {
    for (gpu, shape, strides, expected) in [
        (&LARGE, [512, 4096], [4096, 1], &["reduce-subgroups"][..]),
        (&LARGE, [1 << 16, 4096], [4096, 1], &["reduce"]),
        (&SMALL, [4096, 4096], [4096, 1], &["reduce"]),
        (&LARGE, [1, 1 << 24], [0, 1], &["reduce-subgroups"; 2]),
        (&LARGE, [4096, 4096], [1, 4096], &["reduce"; 2]),
        (&LARGE, [1 << 20, 4], [4, 1], &["reduce"]),
    ] {
        let op = Reduce { shape: dims(&shape), kind: Reduction::Sum, x: strided(0, &strides) };
        let plan = plan_on(gpu, Op::Reduce(op), shape[0]);
        assert_eq!(shaders(&plan), expected, "{shape:?}, {strides:?}");
        assert_passes_follow(&plan);
    }
}

#[test]
fn softmax_and_the_norms_have_their_own_shaders() {
    for (gpu, kind, expected) in [
        (&LARGE, Normalization::Softmax, "softmax-subgroups"),
        (&SMALL, Normalization::Softmax, "softmax"),
        (&LARGE, Normalization::Layer, "norm-subgroups"),
        (&SMALL, Normalization::Rms, "norm"),
    ] {
        let (scale, bias) = (Operand::float(1.0, 2), Operand::float(0.0, 2));
        let op = Normalize { shape: dims(&[8, 512]), kind, x: contiguous(0, &[8, 512]), scale, bias, epsilon: 0.0 };
        assert_eq!(shaders(&plan_on(gpu, Op::Normalize(op), 8 * 512)), [expected]);
    }
}

#[test]
fn top_k_sorts_again_for_a_small_k_and_merges_for_a_large_one() {
    for (length, k, expected) in [
        (1024, 1024, &["sort"][..]),
        (1025, 1, &["sort"; 2]),
        (4096, 256, &["sort"; 2]),
        (4097, 256, &["sort"; 3]),
        (4096, 257, &["sort", "merge", "merge"]),
    ] {
        let op = TopK { shape: dims(&[3, length]), x: contiguous(0, &[3, length]), k, largest: true };
        let plan = plan_on(&SMALL, Op::TopK(op), 3 * k);
        assert_eq!(shaders(&plan), expected, "{k} of {length}");
        assert_passes_follow(&plan);
    }
}

fn plan_attention(op: Attention) -> Plan<Dispatch> {
    plan_on(&LARGE, Op::Attention(op), op.tokens * op.heads * op.value_size)
}

#[test]
fn attention_splits_the_keys_only_if_few_queries_see_many() {
    for (op, expected) in [
        (cached_attention(1, 511), &["decoding-step"][..]),
        (cached_attention(1, 512), &["decoding-step", "merge-splits"]),
        (Attention { window: Some(512), ..cached_attention(1, 9000) }, &["decoding-step"]),
        (cached_attention(2, 0), &["append", "attention-rows"]),
        (cached_attention(64, 0), &["append", "attention-tile"]),
        (cached_attention(64, 9000), &["append", "attention-tile", "merge-splits"]),
        (cached_attention(8192, 9000), &["append", "attention-tile"]),
    ] {
        let plan = plan_attention(op);
        let mut kinds = shaders(&plan);
        // Long work is cut into slices.
        kinds.dedup();
        assert_eq!(kinds, expected, "{op:?}");
    }
}

#[test]
fn a_step_of_decoding_has_the_same_pipeline_at_every_position() {
    let overrides = |past| plan_attention(cached_attention(1, past)).work.remove(0).overrides;
    assert!([1, 63, 64, 511, 512, 60_000].into_iter().all(|past| overrides(past) == overrides(0)));
}
