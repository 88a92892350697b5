//! The importer of GGUF tensors: one small decoder for each type of block.

use half::f16;

use super::formats::{floats, table};
use super::pack::import;
use super::weights::Weights;
use crate::codes::{DType, ZeroMode};
use crate::convert::{Array, Element};
use crate::engine::Engine;
use crate::ensure;
use crate::error::{MISMATCH, Result, choose};
use crate::op::{Blocks, Encoding};

/// The codes, scales and offsets of one block.
struct Decoded<'a> {
    codes: &'a mut [u8],
    scales: &'a mut [f32],
    offsets: &'a mut [f32],
}

#[derive(Clone, Copy)]
enum Type {
    Floats(Element),
    Quantized { values: usize, bytes: usize, blocks: Blocks, decode: fn(&[u8], Decoded) },
}

fn types() -> [(&'static str, Type); 11] {
    let quantized = |values, bytes, blocks, decode| Type::Quantized { values, bytes, blocks, decode };
    let centred = |bits, zero| Blocks::symmetric(bits, 32, DType::F16, zero);
    let shifted = |bits, table| Blocks { zero_mode: ZeroMode::Offsets, ..Blocks::symmetric(bits, 32, table, 0.0) };
    [
        ("F32", Type::Floats(Element::Stored(DType::F32))),
        ("F16", Type::Floats(Element::Stored(DType::F16))),
        ("BF16", Type::Floats(Element::Bf16)),
        ("Q4_0", quantized(32, 18, centred(4, 8.0), |block, to| nibble_block(block, false, false, to))),
        ("Q4_1", quantized(32, 20, shifted(4, DType::F16), |block, to| nibble_block(block, true, false, to))),
        ("Q5_0", quantized(32, 22, centred(8, 16.0), |block, to| nibble_block(block, false, true, to))),
        ("Q5_1", quantized(32, 24, shifted(8, DType::F16), |block, to| nibble_block(block, true, true, to))),
        ("Q8_0", quantized(32, 34, centred(8, 0.0), byte_block)),
        ("Q4_K", quantized(256, 144, shifted(4, DType::F32), |block, to| super_block(block, false, to))),
        ("Q5_K", quantized(256, 176, shifted(8, DType::F32), |block, to| super_block(block, true, to))),
        ("Q6_K", quantized(256, 210, Blocks::symmetric(8, 16, DType::F32, 32.0), six_bit_block)),
    ]
}

pub fn gguf(engine: &mut Engine, [k, n]: [usize; 2], data: Array, name: &str) -> Result<Weights> {
    let rows = |bytes: u64| table("data", data, &[DType::U8], bytes, n);
    let (values, bytes, blocks, decode) = match choose("type", name, &types())? {
        Type::Floats(element) => return floats(engine, [k, n], rows(k as u64 * element.size() as u64)?, element),
        Type::Quantized { values, bytes, blocks, decode } => (values, bytes, blocks, decode),
    };
    ensure!(k % values == 0, MISMATCH, "k is {k}, but type {name} needs a multiple of {values}");
    let groups = values >> blocks.group_shift;
    import(
        engine,
        [k, n],
        Encoding::Quantized(blocks),
        &[rows((k / values) as u64 * bytes as u64)?],
        &|sources, column| {
            let tables = column.scales.chunks_mut(groups).zip(column.zeros.chunks_mut(groups));
            for ((block, codes), (scales, offsets)) in
                sources[0].chunks(bytes).zip(column.codes.chunks_mut(values)).zip(tables)
            {
                decode(block, Decoded { codes, scales, offsets });
            }
            Ok(())
        },
    )
}

fn half_at(block: &[u8], at: usize) -> f32 {
    f16::from_le_bytes([block[at], block[at + 1]]).to_f32()
}

/// Q4_0, Q4_1, Q5_0 and Q5_1. Byte j of the last 16 holds elements j and j + 16.
fn nibble_block(block: &[u8], has_offset: bool, has_fifth_bit: bool, to: Decoded) {
    to.scales[0] = half_at(block, 0);
    if has_offset {
        to.offsets[0] = half_at(block, 2);
    }
    let (head, nibbles) = block.split_at(block.len() - 16);
    let fifth_bits = head.last_chunk().filter(|_| has_fifth_bit).map_or(0, |&bits| u32::from_le_bytes(bits));
    for (i, code) in to.codes.iter_mut().enumerate() {
        *code = (nibbles[i % 16] >> (i / 16 * 4)) & 15 | ((fifth_bits >> i) as u8 & 1) << 4;
    }
}

fn byte_block(block: &[u8], to: Decoded) {
    to.scales[0] = half_at(block, 0);
    to.codes.copy_from_slice(&block[2..]);
}

/// Q4_K and Q5_K: eight groups, each with a 6-bit scale and minimum.
fn super_block(block: &[u8], has_fifth_bit: bool, to: Decoded) {
    let (six_bits, nibbles) = (&block[4..16], &block[block.len() - 128..]);
    for (g, codes) in to.codes.chunks_mut(32).enumerate() {
        let (scale, minimum) = if g < 4 {
            (six_bits[g] & 63, six_bits[g + 4] & 63)
        } else {
            (six_bits[g + 4] & 15 | six_bits[g - 4] >> 6 << 4, six_bits[g + 4] >> 4 | six_bits[g] >> 6 << 4)
        };
        to.scales[g] = half_at(block, 0) * f32::from(scale);
        to.offsets[g] = -half_at(block, 2) * f32::from(minimum);
        for (i, code) in codes.iter_mut().enumerate() {
            let fifth = if has_fifth_bit { (block[16 + i] >> g) & 1 } else { 0 };
            *code = (nibbles[g / 2 * 32 + i] >> (g % 2 * 4)) & 15 | fifth << 4;
        }
    }
}

/// Q6_K: two halves, each of four runs of 32 that share their bytes.
fn six_bit_block(block: &[u8], to: Decoded) {
    for (scale, &step) in to.scales.iter_mut().zip(&block[192..]) {
        *scale = half_at(block, 208) * f32::from(step as i8);
    }
    for (e, code) in to.codes.iter_mut().enumerate() {
        let (half, run, i) = (e / 128, e / 32 % 4, e % 32);
        let low = (block[64 * half + 32 * (run % 2) + i] >> (run / 2 * 4)) & 15;
        *code = low | ((block[128 + 32 * half + i] >> (2 * run)) & 3) << 4;
    }
}
