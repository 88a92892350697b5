//! Operations for the tests of both back ends.

use super::{
    Append, Attention, Blocks, BufferId, CacheLayout, Encoding, Epilogue, FloatEpilogue, IntegerEpilogue, Keys,
    Operand, Output, Packed, Product, Requantize, Rhs, Source, Value,
};
use crate::codes::{DType, Function, Semiring};
use crate::layout::{dims, row_major};

pub fn strided(slot: usize, strides: &[usize]) -> Operand {
    Operand { source: Source::Value(Value::Slot(slot)), dtype: DType::F32, offset: 0, strides: dims(strides) }
}

pub fn contiguous(slot: usize, shape: &[usize]) -> Operand {
    strided(slot, &row_major(shape))
}

pub fn output(slot: usize, len: usize) -> Output {
    Output { value: Value::Slot(slot), dtype: DType::F32, len, part: None }
}

/// Slot 0 times slot 1, both row-major, with nothing done to the sums.
pub fn product([m, k, n]: [usize; 3]) -> Product {
    let epilogue = FloatEpilogue { alpha: 1.0, terms: Default::default(), activation: Function::Identity };
    let (a, b) = (contiguous(0, &[1, m, k]), Rhs::Matrix(contiguous(1, &[1, k, n])));
    Product {
        shape: dims(&[1, m, n]),
        k,
        a,
        prologue: None,
        b,
        semiring: Semiring::SumProduct,
        epilogue: Epilogue::Float(epilogue),
    }
}

/// As [`product`], of signed bytes into i32.
pub fn exact_product(shape: [usize; 3]) -> Product {
    let (floats, zero) = (product(shape), Operand::constant(0, DType::I32, 3));
    let [a, b] = [floats.a, contiguous(1, &[1, shape[1], shape[2]])].map(|x| Operand { dtype: DType::I8, ..x });
    let clamp = [i32::MIN, i32::MAX].map(i32::cast_unsigned);
    let epilogue =
        IntegerEpilogue { a_zero: zero, b_zero: zero, bias: zero, requantize: Requantize::None, tanh: None, clamp };
    Product { a, b: Rhs::Matrix(b), epilogue: Epilogue::Integer(epilogue), ..floats }
}

pub fn transposed_b(shape: [usize; 3]) -> Product {
    Product { b: Rhs::Matrix(strided(1, &[0, 1, shape[1]])), ..product(shape) }
}

/// A product with weights, in pieces of `piece_columns`.
pub fn with_weights([m, k, n]: [usize; 3], encoding: Encoding, piece_columns: usize, round_a: bool) -> Product {
    let piece = |first_column: usize| {
        let columns = piece_columns.min(n - first_column);
        Packed { buffer: BufferId(first_column), encoding, has_scaled_halves: false, k, first_column, columns }
    };
    let pieces = (0..n).step_by(piece_columns).map(piece).collect();
    Product { b: Rhs::Packed { pieces, round_a }, ..product([m, k, n]) }
}

/// Causal attention of eight heads of 64, which appends its tokens to a cache of two heads that holds `past` positions.
pub fn cached_attention(tokens: usize, past: usize) -> Attention {
    let (heads, kv_heads, size) = (8, 2, 64);
    let layout = CacheLayout { batch: 1, heads: kv_heads, capacity: 1 << 16, head_size: size, is_in_panels: false };
    let [k, v] = [1, 2].map(|slot| contiguous(slot, &[1, kv_heads, tokens, size]));
    let append = Append { cache: strided(3, &[1]), layout, past, tokens, k, v, rotation: None };
    Attention {
        batch: 1,
        heads,
        kv_heads,
        tokens,
        key_size: size,
        value_size: size,
        q: contiguous(0, &[1, heads, tokens, size]),
        keys: Keys::Cached { append, norms: [None; 2] },
        mask: None,
        scale: 0.125,
        softcap: None,
        window: Some(layout.capacity),
    }
}

pub const F32: Encoding = Encoding::Dense(DType::F32);
pub const FOUR_BIT: Encoding = Encoding::Quantized(Blocks::symmetric(4, 32, DType::F16, 8.0));
