//! Tables of operations and the plans that they get. Nothing here allocates a buffer or runs a kernel.

use crate::backend::Plan;
use crate::codes::{DType, Function, Reduction};
use crate::cpu::map::Traversal;
use crate::cpu::plan::plan;
use crate::cpu::product::{Machine, Method, variants};
use crate::cpu::schedule::Schedule;
use crate::cpu::stage::{Kernel, Stage};
use crate::cpu::tuning::product::MAX_TILE_COST;
use crate::layout::dims;
use crate::op::fixtures::{F32, FOUR_BIT, contiguous, output, product, strided, transposed_b, with_weights};
use crate::op::{Encoding, Map, Op, Operand, Output, Part, Product, Reduce, TopK, Value};
use crate::tuning::{Choices, Class};

fn machine(x86: bool) -> Machine {
    let mut machine = Machine::probe();
    machine.x86 = x86;
    machine
}

fn plan_on(threads: usize, op: Op, out: Output) -> Plan<Stage> {
    plan(&op, &out, threads, machine(true), &Choices::default())
}

fn plan_product(threads: usize, op: Product) -> Plan<Stage> {
    let out = output(9, op.shape.iter().product());
    plan_on(threads, Op::Product(op), out)
}

fn plan_negation(threads: usize, len: usize) -> Plan<Stage> {
    let map = Map::new(dims(&[len]), Function::Neg, DType::F32, &[contiguous(0, &[len])]);
    plan_on(threads, Op::Map(map), output(9, len))
}

#[test]
fn products_get_the_kernel_for_their_shape() {
    let weights = |m, encoding, round_a| with_weights([m, 512, 512], encoding, 512, round_a);
    for (op, expected) in [
        (product([1, 512, 512]), "6x8-k1024"),
        (product([5, 0, 5]), "gemv"),
        (Product { shape: dims(&[2, 4, 4]), ..product([4, 24, 4]) }, "tiny"),
        (Product { shape: dims(&[2, 4, 4]), ..product([4, 25, 4]) }, "6x8-k1024"),
        (product([2, 512, 1]), "gemv"),
        (transposed_b([1, 15, 512]), "6x8-k1024"),
        (transposed_b([1, 16, 512]), "gemv"),
        (transposed_b([8, 63, 512]), "6x8-k1024"),
        (transposed_b([8, 64, 512]), "gemv"),
        (transposed_b([9, 64, 512]), "6x8-k1024"),
        (with_weights([1, 1023, 512], F32, 512, false), "gemv"),
        (with_weights([1, 1024, 512], F32, 512, false), "6x8-k1024"),
        (weights(1, Encoding::Dense(DType::Bf16), false), "gemv"),
        (weights(1, FOUR_BIT, false), "gemv"),
        (weights(2, FOUR_BIT, false), "6x8-k1024"),
        (weights(1, FOUR_BIT, true), "pair-dot"),
    ] {
        assert_eq!(plan_product(1, op.clone()).variant, expected, "{op:?}");
    }
}

#[test]
fn operands_are_packed_only_where_that_pays() {
    let transposed_a = Product { a: strided(0, &[0, 1, 512]), ..product([512; 3]) };
    // Whether A is packed, whether B is, and the depth of a block.
    for (op, expected) in [
        (product([64, 64, 64]), (false, false, 256)),
        (product([14, 1024, 1024]), (false, false, 12)),
        (product([15, 1024, 1024]), (false, true, 256)),
        (product([129, 1024, 1024]), (false, true, 1024)),
        (transposed_b([64, 64, 64]), (false, true, 256)),
        (transposed_a, (true, true, 256)),
        (with_weights([32, 512, 512], F32, 512, false), (false, false, 4096)),
        (with_weights([33, 512, 512], F32, 512, false), (false, false, 1024)),
        (with_weights([33, 512, 512], Encoding::Dense(DType::F16), 512, false), (false, true, 1024)),
    ] {
        let Kernel::Product(kernel) = &plan_product(1, op.clone()).work[0].kernel else { panic!("{op:?}") };
        let Method::Float(blocking) = kernel.method else { panic!("{op:?}") };
        assert_eq!((blocking.packs_a, blocking.packs_b, blocking.depth), expected, "{op:?}");
    }
}

#[test]
fn a_tuning_overrules_the_default_of_the_machine() {
    let (op, out) = (Op::Product(product([1024; 3])), output(9, 1 << 20));
    let mut choices = Choices::default();
    assert_eq!(plan(&op, &out, 1, machine(false), &choices).variant, "4x16-k1024");
    // Stored tunings hold these names.
    let names = ["6x8-k1024", "4x16-k1024", "4x8-k1024", "6x8-k256", "4x16-k256", "6x8-k512"];
    assert_eq!(variants(Class::ProductLarge), names);
    for (i, name) in names.into_iter().enumerate() {
        choices.set(Class::ProductLarge, Some(i));
        assert_eq!(plan(&op, &out, 1, machine(false), &choices).variant, name);
    }
}

#[test]
fn the_tiles_of_a_product_are_short_and_many() {
    for shape @ [m, k, n] in [[1024; 3], [16, 384, 384], [512, 64, 512], [300, 50_000, 300]] {
        let grid = plan_product(2, product(shape)).work[0].grid;
        assert!(grid.tasks() >= 8, "{shape:?}: {grid:?}");
        assert!((grid.tile[1].min(m) * grid.tile[2].min(n) * k) as u64 <= MAX_TILE_COST, "{shape:?}: {grid:?}");
    }
}

#[test]
fn each_piece_of_weights_fills_its_own_columns() {
    let stages = plan_product(1, with_weights([3, 64, 40], F32, 16, false)).work;
    let columns = stages.iter().map(|Stage { grid, .. }| (grid.first_column, grid.extents[2], grid.row_length));
    assert_eq!(columns.collect::<Vec<_>>(), [(0, 16, 40), (16, 16, 40), (32, 8, 40)]);
}

#[test]
fn only_costly_work_is_shared() {
    for (threads, len, tasks) in [(8, 1 << 10, 1), (8, 1 << 16, 1), (8, 1 << 17, 8), (2, 1 << 20, 8), (1, 1 << 20, 1)] {
        assert_eq!(plan_negation(threads, len).work[0].grid.tasks(), tasks, "{len} on {threads} threads");
    }
    // Even one thread gets short tasks, between which the page can do other things.
    assert_eq!(plan_negation(1, 1 << 24).work[0].grid.tasks(), 16);
}

#[test]
fn maps_go_by_rows_where_those_are_long() {
    let part = |columns| Some(Part { first_column: 0, columns, row_length: 1000 });
    let (row, column, number) = (strided(1, &[0, 1]), strided(1, &[1, 0]), Operand::float(2.0, 2));
    for (shape, b, part, expected) in [
        ([8, 64], row, None, Traversal::WholeRows),
        ([8, 64], row, part(64), Traversal::WholeRows),
        ([2, 256], row, part(64), Traversal::WholeRows),
        ([8, 65], row, None, Traversal::Rows),
        ([8, 64], column, None, Traversal::Rows),
        ([8, 64], number, None, Traversal::Rows),
        ([8, 64], strided(1, &[1, 8]), None, Traversal::Patches),
        ([8, 63], row, None, Traversal::Flat),
        ([8, 64], row, part(128), Traversal::Flat),
        ([8, 64], row, part(4), Traversal::Scattered),
    ] {
        let map = Map::new(dims(&shape), Function::Add, DType::F32, &[contiguous(0, &shape), b]);
        let stages = plan_on(1, Op::Map(map), Output { part, ..output(9, shape[0] * shape[1]) }).work;
        let Kernel::Map(kernel) = &stages[0].kernel else { panic!("{stages:?}") };
        assert_eq!(kernel.traversal, expected, "{shape:?}, {b:?}, {part:?}");
    }
}

#[test]
fn long_reductions_are_split_and_merged() {
    // The rows and their length, their strides, and the bytes of the partial states.
    for (shape, strides, variant, temporaries) in [
        ([100, 1000], [1000, 1], "reduce-along", vec![]),
        ([100, 95], [95, 1], "reduce-short-rows", vec![]),
        ([100, 96], [96, 1], "reduce-along", vec![]),
        ([2, 7], [1, 2], "reduce-across", vec![]),
        ([100, 512], [1, 100], "reduce-across", vec![]),
        ([100, 513], [1, 100], "reduce-across", vec![2 * 100 * 8]),
        ([1, 1 << 20], [0, 1], "reduce-along", vec![16 * 8]),
    ] {
        let op = Reduce { shape: dims(&shape), kind: Reduction::Sum, x: strided(0, &strides) };
        let plan = plan_on(1, Op::Reduce(op), output(9, shape[0]));
        assert_eq!((plan.variant, plan.work.len()), (variant, 1 + temporaries.len()), "{shape:?}");
        assert_eq!(plan.temporaries, temporaries, "{shape:?}");
    }
}

#[test]
fn top_k_passes_its_heaps_on_in_a_temporary() {
    let op = TopK { shape: dims(&[3, 200]), x: contiguous(0, &[3, 200]), k: 5, largest: true };
    let plan = plan_on(1, Op::TopK(op), output(9, 15));
    assert_eq!(plan.temporaries, [15 * 8]);
    let flow: Vec<_> = plan.work.iter().map(|stage| (stage.inputs.values().collect(), stage.output)).collect();
    assert_eq!(flow, [(vec![Value::Slot(0)], Value::Temporary(0)), (vec![Value::Temporary(0)], Value::Slot(9))]);
}

#[test]
fn a_long_top_k_merges_its_runs_in_two_temporaries() {
    let len = 1 << 17;
    let op = TopK { shape: dims(&[1, len]), x: contiguous(0, &[1, len]), k: len, largest: true };
    let plan = plan_on(1, Op::TopK(op), output(9, len));
    assert_eq!((plan.work.len(), plan.temporaries), (5, vec![8 * len; 2]));
    assert!(plan.work.iter().all(|stage| stage.grid.tasks() > 1));
}

#[test]
fn small_neighbours_share_a_phase_until_it_is_long() {
    let (small, medium, shared) = (1 << 4, 1 << 16, 1 << 20);
    // The lengths of some maps; then the stages and the tasks of each phase.
    for (lengths, expected) in [
        (vec![small; 3], vec![(0..3, 0..1)]),
        (vec![small, small, shared, small], vec![(0..2, 0..1), (2..3, 1..9), (3..4, 9..10)]),
        (vec![shared; 2], vec![(0..1, 0..8), (1..2, 8..16)]),
        (vec![medium; 20], vec![(0..15, 0..1), (15..20, 1..2)]),
    ] {
        let schedule = Schedule::new(lengths.iter().flat_map(|&len| plan_negation(2, len).work).collect());
        let phases: Vec<_> = schedule.phases.into_iter().map(|phase| (phase.stages, phase.tasks)).collect();
        assert_eq!(phases, expected, "{lengths:?}");
    }
}
