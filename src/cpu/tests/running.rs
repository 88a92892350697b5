//! Fused operations and replays, against plain loops. Inputs are small integers, so float results are exact.

use crate::backend::Backend;
use crate::codes::{DType, Function};
use crate::cpu::Cpu;
use crate::layout::dims;
use crate::op::Argument::{Input, Number, Step};
use crate::op::fixtures::{contiguous, output, product, strided};
use crate::op::{
    Argument, Bindings, BufferId, Combine, Epilogue, FloatEpilogue, Map, MapStep, Op, Operand, Output, Part, Product,
    Term,
};
use crate::pool::Purpose;

fn integers(len: usize, seed: usize) -> Vec<f32> {
    (0..len).map(|i| ((i % 97 * (i % 89) + seed * i) % 11) as f32 - 5.0).collect()
}

fn upload(cpu: &mut Cpu, values: &[f32]) -> BufferId {
    let buffer = cpu.allocate(4 * values.len(), Purpose::Upload).unwrap();
    cpu.write(buffer, 0, bytemuck::cast_slice(values));
    buffer
}

fn download(cpu: &mut Cpu, buffer: BufferId, len: usize) -> Vec<f32> {
    cpu.queue.drain();
    bytemuck::cast_slice(&cpu.contents(buffer)[..4 * len]).to_vec()
}

/// Runs `op` with these contents in its slots, and gives those of the last slot afterwards.
fn run(op: Op, out: Output, contents: &[&[f32]]) -> Vec<f32> {
    let mut cpu = Cpu::default();
    let slots: Vec<_> = contents.iter().map(|values| upload(&mut cpu, values)).collect();
    cpu.enqueue(cpu.plan(&op, &out), Bindings { slots: &slots, temporaries: &[] });
    download(&mut cpu, slots[slots.len() - 1], contents[slots.len() - 1].len())
}

/// `d = x * row + 3; max(relu(d) - column, -d) * 3 + d`, which keeps `d` in its register to the end.
fn chain(shape: [usize; 2], [x, row, column]: [Operand; 3]) -> Map {
    let three = Number(3f32.to_bits());
    let steps: [(Function, &[Argument]); 8] = [
        (Function::Mul, &[Input(0), Input(1)]),
        (Function::Add, &[Step(0), three]),
        (Function::Relu, &[Step(1)]),
        (Function::Sub, &[Step(2), Input(2)]),
        (Function::Neg, &[Step(1)]),
        (Function::Maximum, &[Step(3), Step(4)]),
        (Function::Mul, &[Step(5), three]),
        (Function::Add, &[Step(6), Step(1)]),
    ];
    let steps = steps.map(|(function, arguments)| MapStep { function, arguments: arguments.iter().copied().collect() });
    let inputs = [x, row, column].into_iter().collect();
    Map { shape: dims(&shape), domain: DType::F32, inputs, steps: steps.into_iter().collect() }
}

#[test]
fn a_chain_matches_its_steps_in_any_part_of_a_buffer() {
    const UNTOUCHED: f32 = 0.5;
    for shape @ [m, n] in [[1, 1], [6, 3], [400, 6], [6, 63], [6, 64], [4, 513], [2, 1026], [300, 1024]] {
        let (x, row, column) = (integers(m * n, 1), integers(n, 2), integers(m, 3));
        let map = chain(shape, [contiguous(0, &shape), strided(1, &[0, 1]), strided(2, &[1, 0])]);
        let parts = [1, 3, 171, 256, n, 2 * n, m * n].into_iter().filter(|&columns| (m * n).is_multiple_of(columns));
        let parts = parts.map(|columns| Some(Part { first_column: 1, columns, row_length: columns + 3 }));
        for part in parts.chain([None]) {
            let whole = Part { first_column: 0, columns: n, row_length: n };
            let Part { first_column, columns, row_length } = part.unwrap_or(whole);
            let before = vec![UNTOUCHED; m * n / columns * row_length];
            let mut expected = before.clone();
            for (i, x) in x.iter().enumerate() {
                let d = x * row[i % n] + 3.0;
                expected[i / columns * row_length + first_column + i % columns] =
                    (d.max(0.0) - column[i / n]).max(-d) * 3.0 + d;
            }
            let out = Output { part, ..output(3, m * n) };
            assert!(run(Op::Map(map.clone()), out, &[&x, &row, &column, &before]) == expected, "{shape:?}, {part:?}");
        }
    }
}

#[test]
fn a_map_may_have_no_inputs() {
    let map = Map::new(dims(&[2050]), Function::Neg, DType::F32, &[Operand::float(2.0, 1)]);
    assert_eq!(run(Op::Map(map), output(0, 2050), &[&[0.0; 2050]]), [-2.0; 2050]);
}

#[test]
fn an_epilogue_takes_its_terms_in_order() {
    for shape @ [m, k, n] in [[1, 1, 1], [2, 0, 3], [7, 300, 33], [40, 9, 70]] {
        let [a, b, bias, residual] = [(m * k, 1), (k * n, 2), (n, 3), (m * n, 4)].map(|(len, i)| integers(len, i));
        let terms = [
            Term { operand: strided(2, &[0, 0, 1]), combine: Combine::Add { factor: 1.0 } },
            Term { operand: Operand::float(-2.0, 3), combine: Combine::Multiply },
            Term { operand: contiguous(3, &[1, m, n]), combine: Combine::Add { factor: 3.0 } },
        ];
        let epilogue = FloatEpilogue { alpha: 0.5, terms: terms.into_iter().collect(), activation: Function::Relu };
        let op = Op::Product(Product { epilogue: Epilogue::Float(epilogue), ..product(shape) });
        let element = |i: usize| {
            let sum: f32 = (0..k).map(|p| a[i / n * k + p] * b[p * n + i % n]).sum();
            ((sum * 0.5 + bias[i % n]) * -2.0 + 3.0 * residual[i]).max(0.0)
        };
        let expected: Vec<_> = (0..m * n).map(element).collect();
        assert_eq!(run(op, output(4, m * n), &[&a, &b, &bias, &residual, &vec![0.0; m * n]]), expected, "{shape:?}");
    }
}

/// Queues a replay twice, on other buffers each time, and only then reads the results.
fn check_replays(cpu: &mut Cpu) {
    // Each step adds 1 to the start of one slot, and leaves that in the other.
    let lengths = [300_000, 300_000, 200_000, 1000, 10, 10, 150_000, 5];
    let plans = lengths.iter().enumerate().map(|(i, &len)| {
        let operands = [contiguous(i % 2, &[len]), Operand::float(1.0, 1)];
        cpu.plan(&Op::Map(Map::new(dims(&[len]), Function::Add, DType::F32, &operands)), &output(1 - i % 2, len))
    });
    let all = plans.reduce(|mut all, plan| {
        all.work.extend(plan.work);
        all.cost += plan.cost;
        all
    });
    let mut replay = cpu.retain(all.unwrap(), Vec::new());
    let calls = [1, 2].map(|seed| {
        let contents = [integers(lengths[0], seed), vec![0.0; lengths[0]]];
        (contents.each_ref().map(|values| upload(cpu, values)), contents)
    });
    calls.iter().for_each(|(slots, _)| cpu.replay(&mut replay, Vec::new(), Bindings { slots, temporaries: &[] }));
    for (slots, mut expected) in calls {
        for (i, len) in lengths.into_iter().enumerate() {
            (0..len).for_each(|j| expected[1 - i % 2][j] = expected[i % 2][j] + 1.0);
        }
        assert!(slots.map(|slot| download(cpu, slot, lengths[0])) == expected);
    }
}

#[test]
fn replays_run_in_order_on_the_page() {
    check_replays(&mut Cpu::default());
}

#[test]
#[cfg(feature = "threads")]
fn replays_run_in_order_on_workers() {
    let mut cpu = Cpu::default();
    let threads = cpu.hire_workers(3).into_iter().map(|worker| std::thread::spawn(|| worker.serve(|| {}, || {})));
    let threads: Vec<_> = threads.collect();
    check_replays(&mut cpu);
    cpu.queue.dismiss();
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}
