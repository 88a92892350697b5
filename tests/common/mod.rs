//! Checks of the wasm back end against plain loops. Inputs are small integers, so float results are exact.

use webgemm::backend::Backend;
use webgemm::codes::{DType, Reduction};
use webgemm::cpu::Cpu;
use webgemm::engine::Engine;
use webgemm::ops::matmul::{MatmulOptions, TensorOrWeights, matmul};
use webgemm::ops::reduce::reduce;
use webgemm::pool::Purpose;
use webgemm::tensor::Tensor;
use webgemm::tuning::{Class, Family};

fn upload(engine: &mut Engine, shape: [usize; 2], seed: usize) -> (Tensor, Vec<f32>) {
    let values: Vec<f32> =
        (0..shape[0] * shape[1]).map(|i| ((i % 97 * (i % 89) + seed * i) % 11) as f32 - 5.0).collect();
    let tensor = engine.empty(&shape, DType::F32, Purpose::Upload).expect("room");
    engine.backend.write(tensor.storage.buffer(), 0, bytemuck::cast_slice(&values));
    (tensor, values)
}

fn download(engine: &mut Engine, tensor: &Tensor) -> Vec<f32> {
    while engine.backend.queue.step() {}
    bytemuck::cast_slice(&engine.backend.contents(tensor.storage.buffer())[..4 * tensor.count()]).to_vec()
}

pub fn check_products() {
    let mut engine = Engine::new(Cpu::default());
    let shapes = [
        [0, 3, 2],
        [2, 0, 3],
        [1, 70, 33],
        [2, 9, 17],
        [3, 5, 7],
        [7, 257, 9],
        [13, 513, 17],
        [257, 3, 31],
        [5, 16, 257],
    ];
    for variant in 0..engine.backend.variants(Class::ProductLarge).len() {
        for (_, class) in Class::NAMES.into_iter().filter(|entry| entry.1.family() == Family::Product) {
            engine.backend.choices.set(class, Some(variant));
        }
        for ([m, k, n], layout) in shapes.into_iter().flat_map(|shape| (0..4).map(move |layout| (shape, layout))) {
            let transposed = [layout & 1 == 1, layout & 2 == 2];
            let (a, a_values) = upload(&mut engine, if transposed[0] { [k, m] } else { [m, k] }, 1);
            let (b, b_values) = upload(&mut engine, if transposed[1] { [n, k] } else { [k, n] }, 2);
            let options = MatmulOptions { transposed, ..Default::default() };
            let product = matmul(&mut engine, &a, TensorOrWeights::Tensor(&b), &options).expect("valid shapes");

            let left = |i, p| a_values[if transposed[0] { p * m + i } else { i * k + p }];
            let right = |p, j| b_values[if transposed[1] { j * k + p } else { p * n + j }];
            let expected: Vec<f32> =
                (0..m * n).map(|at| (0..k).map(|p| left(at / n, p) * right(p, at % n)).sum()).collect();
            assert!(download(&mut engine, &product) == expected, "variant {variant}, {m}x{k}x{n}, {transposed:?}");
        }
    }
}

pub fn check_reductions() {
    let mut engine = Engine::new(Cpu::default());
    for shape in [[1, 1], [3, 7], [17, 16], [513, 5], [2, 32_769]] {
        let (x, values) = upload(&mut engine, shape, 3);
        for (axis, kind) in [(0, Reduction::Sum), (1, Reduction::Sum), (0, Reduction::Min), (1, Reduction::Min)] {
            let result = reduce(&mut engine, kind, &x, Some(&[axis as i64]), false).expect("a valid axis");
            let steps = [shape[1], 1];
            let line = |i: usize| values[i * steps[1 - axis]..].iter().step_by(steps[axis]).take(shape[axis]).copied();
            let fold = |i| if kind == Reduction::Sum { line(i).sum() } else { line(i).fold(f32::INFINITY, f32::min) };
            let expected: Vec<f32> = (0..shape[1 - axis]).map(fold).collect();
            assert!(download(&mut engine, &result) == expected, "{kind} of {shape:?} on axis {axis}");
        }
    }
}
