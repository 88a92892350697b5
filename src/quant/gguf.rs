//! The importer of GGUF tensors: one small decoder for each type of block.

use std::array::from_fn;

use half::f16;

use super::formats::{Quantization, decoded, floats, table};
use super::pack::{Column, Conversion, Lane, Source};
use crate::codes::{DType, SUPER_BLOCK, ZeroMode};
use crate::convert::Array;
use crate::ensure;
use crate::error::{INVALID, MISMATCH, Result, choose};
use crate::op::{Blocks, Encoding};

/// One block. Only a super-block has multipliers, which are signed bytes.
struct Decoded<'a> {
    codes: &'a mut [u8],
    scale: &'a mut f32,
    offset: &'a mut f32,
    scale_multipliers: &'a mut [u8],
    offset_multipliers: &'a mut [u8],
}

#[derive(Clone, Copy)]
enum Type {
    Floats(DType),
    Quantized { bytes: usize, blocks: Blocks, reading: Reading },
}

#[derive(Clone, Copy)]
enum Reading {
    Blocks(fn(&[u8], Decoded)),
    /// As `Conversion::Repack`.
    Columns(fn(&[u8], Lane, Lane)),
}

fn types() -> [(&'static str, Type); 16] {
    let quantized = |bytes, blocks, decode| Type::Quantized { bytes, blocks, reading: Reading::Blocks(decode) };
    let repacked = |bytes, blocks, repack| Type::Quantized { bytes, blocks, reading: Reading::Columns(repack) };
    let centred = |bits, group, zero| Blocks::symmetric(bits, group, DType::F16, zero);
    let shifted = |bits, group| Blocks { zero_mode: ZeroMode::Offsets, ..centred(bits, group, 0.0) };
    let nested = |blocks| Blocks { has_multipliers: true, ..blocks };
    [
        ("F32", Type::Floats(DType::F32)),
        ("F16", Type::Floats(DType::F16)),
        ("BF16", Type::Floats(DType::Bf16)),
        ("Q4_0", repacked(18, centred(4, 32, 8.0), q4_0)),
        ("Q4_1", quantized(20, shifted(4, 32), |block, to| nibble_block(block, true, false, to))),
        ("Q5_0", quantized(22, centred(5, 32, 16.0), |block, to| nibble_block(block, false, true, to))),
        ("Q5_1", quantized(24, shifted(5, 32), |block, to| nibble_block(block, true, true, to))),
        ("Q8_0", repacked(34, Blocks { largest_code: 128, ..centred(8, 32, 0.0) }, q8_0)),
        ("Q2_K", quantized(84, nested(shifted(4, 16)), q2_k)),
        ("Q3_K", quantized(110, nested(centred(4, 16, 4.0)), q3_k)),
        ("Q4_K", quantized(144, nested(shifted(4, 32)), |block, to| q4_k(block, false, to))),
        ("Q5_K", quantized(176, nested(shifted(5, 32)), |block, to| q4_k(block, true, to))),
        ("Q6_K", quantized(210, nested(centred(6, 16, 32.0)), q6_k)),
        // The codes of these three stand for unevenly spaced integers, which are stored in their place.
        ("IQ4_NL", quantized(18, centred(8, 32, 0.0), iq4_nl)),
        ("IQ4_XS", quantized(136, nested(centred(8, 32, 0.0)), iq4_xs)),
        ("MXFP4", quantized(17, Blocks::symmetric(8, 32, DType::F32, 0.0), mxfp4)),
    ]
}

pub fn gguf([k, n]: [usize; 2], data: &Array, name: &str, quantize: Option<Quantization>) -> Result<Source> {
    let rows = |bytes: u64| table("data", data, &[DType::U8], bytes, n);
    let (bytes, blocks, reading) = match choose("type", name, &types())? {
        Type::Floats(dtype) => return floats([k, n], rows(k as u64 * dtype.size() as u64)?, dtype, quantize),
        Type::Quantized { bytes, blocks, reading } => (bytes, blocks, reading),
    };
    ensure!(quantize.is_none(), INVALID, "quantize is given, but type {name} is quantized already");
    let values = 1 << blocks.entry_shift();
    ensure!(k % values == 0, MISMATCH, "k is {k}, but type {name} needs a multiple of {values}");
    let [_, multipliers] = blocks.table_lengths(SUPER_BLOCK);
    let tables = vec![rows((k / values) as u64 * bytes as u64)?];
    let decode = match reading {
        Reading::Blocks(decode) => decode,
        Reading::Columns(repack) => {
            return Ok(Source::new([k, n], Encoding::Quantized(blocks), tables, Conversion::Repack(repack)));
        }
    };
    Ok(decoded([k, n], blocks, tables, move |sources, column| {
        let Column { codes, scales, zeros, scale_multipliers, zero_multipliers, .. } = column;
        for (i, block) in sources[0].chunks(bytes).enumerate() {
            let decoded = Decoded {
                codes: &mut codes[i * values..][..values],
                scale: &mut scales[i],
                offset: &mut zeros[i],
                scale_multipliers: &mut scale_multipliers[i * multipliers..][..multipliers],
                offset_multipliers: &mut zero_multipliers[i * multipliers..][..multipliers],
            };
            decode(block, decoded);
        }
        Ok(())
    }))
}

fn half_at(block: &[u8], at: usize) -> f32 {
    f16::from_le_bytes([block[at], block[at + 1]]).to_f32()
}

/// Fills `codes` with fields of `bits`: the lowest of each of `bytes`, then the next of each, and so on.
fn split(bytes: &[u8], bits: usize, codes: &mut [u8]) {
    codes.fill(0);
    split_above(bytes, bits, 0, codes);
}

/// As [`split`], but each field goes above the `low_bits` that its code has already.
fn split_above(bytes: &[u8], bits: usize, low_bits: usize, codes: &mut [u8]) {
    for (field, codes) in codes.chunks_mut(bytes.len()).enumerate() {
        let pairs = codes.iter_mut().zip(bytes);
        pairs.for_each(|(code, byte)| *code |= (byte >> (field * bits) & ((1 << bits) - 1)) << low_bits);
    }
}

/// As [`split`], for each `run` of `bytes` in turn.
fn split_runs(bytes: &[u8], run: usize, bits: usize, codes: &mut [u8]) {
    bytes.chunks(run).zip(codes.chunks_mut(run * 8 / bits)).for_each(|(bytes, codes)| split(bytes, bits, codes));
}

/// Q4_1, Q5_0 and Q5_1.
fn nibble_block(block: &[u8], has_offset: bool, has_fifth_bit: bool, to: Decoded) {
    *to.scale = half_at(block, 0);
    if has_offset {
        *to.offset = half_at(block, 2);
    }
    let (head, nibbles) = block.split_at(block.len() - 16);
    split(nibbles, 4, to.codes);
    if has_fifth_bit {
        let fifth_bits = head[head.len() - 4..].chunks(1);
        fifth_bits.zip(to.codes.chunks_mut(8)).for_each(|(byte, codes)| split_above(byte, 1, 4, codes));
    }
}

/// Moves a column whose blocks are an f16 scale and `WORDS` of codes, which `arrange` puts in the order of a panel.
#[inline(always)]
fn repack<const WORDS: usize>(
    column: &[u8],
    codes: Lane,
    scales: Lane,
    arrange: impl Fn([u32; WORDS]) -> [u32; WORDS],
) {
    let ((code_rows, lane), (scale_rows, _)) = (codes.rows::<u32>(), scales.rows::<u16>());
    let targets = code_rows.as_chunks_mut::<WORDS>().0.iter_mut().zip(scale_rows);
    for (block, (code_rows, scale_row)) in column.chunks_exact(2 + 4 * WORDS).zip(targets) {
        scale_row[lane] = u16::from_le_bytes([block[0], block[1]]);
        let words = arrange(from_fn(|i| u32::from_le_bytes(from_fn(|byte| block[2 + 4 * i + byte]))));
        (0..WORDS).for_each(|i| code_rows[i][lane] = words[i]);
    }
}

/// The low nibbles of a block are its first sixteen codes, and the high ones the rest.
fn q4_0(column: &[u8], codes: Lane, scales: Lane) {
    let join = |first: u32, next: u32| first & 0x0f0f_0f0f | (next & 0x0f0f_0f0f) << 4;
    repack(column, codes, scales, |[a, b, c, d]| [join(a, b), join(c, d), join(a >> 4, b >> 4), join(c >> 4, d >> 4)]);
}

fn q8_0(column: &[u8], codes: Lane, scales: Lane) {
    repack::<8>(column, codes, scales, |words| words);
}

/// Sixteen groups, each with a byte for its 4-bit scale and minimum.
fn q2_k(block: &[u8], to: Decoded) {
    (*to.scale, *to.offset) = (half_at(block, 80), -half_at(block, 82));
    for (g, byte) in block[..16].iter().enumerate() {
        (to.scale_multipliers[g], to.offset_multipliers[g]) = (byte & 15, byte >> 4);
    }
    split_runs(&block[16..80], 32, 2, to.codes);
}

/// Sixteen groups, each with a 6-bit scale that is centred on 32.
fn q3_k(block: &[u8], to: Decoded) {
    *to.scale = half_at(block, 108);
    split(&block[96..104], 4, to.scale_multipliers);
    split_above(&block[104..108], 2, 4, to.scale_multipliers);
    centre_six_bits(to.scale_multipliers);
    split_runs(&block[32..96], 32, 2, to.codes);
    split_above(&block[..32], 1, 2, to.codes);
}

fn centre_six_bits(multipliers: &mut [u8]) {
    multipliers.iter_mut().for_each(|multiplier| *multiplier = multiplier.wrapping_sub(32));
}

/// Q4_K and Q5_K: eight groups, each with a 6-bit scale and minimum.
fn q4_k(block: &[u8], has_fifth_bit: bool, to: Decoded) {
    (*to.scale, *to.offset) = (half_at(block, 0), -half_at(block, 2));
    // The first four groups have a byte for each, whose top bits are those of the last four.
    for g in 0..4 {
        let [scale, minimum, later] = [4, 8, 12].map(|at| block[at + g]);
        (to.scale_multipliers[g], to.offset_multipliers[g]) = (scale & 63, minimum & 63);
        to.scale_multipliers[g + 4] = later & 15 | scale >> 6 << 4;
        to.offset_multipliers[g + 4] = later >> 4 | minimum >> 6 << 4;
    }
    split_runs(&block[block.len() - 128..], 32, 4, to.codes);
    if has_fifth_bit {
        split_above(&block[16..48], 1, 4, to.codes);
    }
}

/// Sixteen groups, each with a signed byte for its scale.
fn q6_k(block: &[u8], to: Decoded) {
    *to.scale = half_at(block, 208);
    to.scale_multipliers.copy_from_slice(&block[192..208]);
    split_runs(&block[..128], 64, 4, to.codes);
    block[128..192].chunks(32).zip(to.codes.chunks_mut(128)).for_each(|(bytes, codes)| split_above(bytes, 2, 4, codes));
}

const IQ4_LEVELS: [i8; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];
/// Twice the values of a 4-bit float.
const FP4_LEVELS: [i8; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];

/// Fills `codes` with the levels that runs of 32 nibbles stand for.
fn look_up(nibbles: &[u8], levels: &[i8; 16], codes: &mut [u8]) {
    split_runs(nibbles, 16, 4, codes);
    codes.iter_mut().for_each(|code| *code = levels[usize::from(*code)].cast_unsigned());
}

fn iq4_nl(block: &[u8], to: Decoded) {
    *to.scale = half_at(block, 0);
    look_up(&block[2..], &IQ4_LEVELS, to.codes);
}

/// Eight groups, each with a 6-bit scale that is centred on 32.
fn iq4_xs(block: &[u8], to: Decoded) {
    *to.scale = half_at(block, 0);
    split_runs(&block[4..8], 1, 4, to.scale_multipliers);
    let high_bits = block[2..4].chunks(1);
    high_bits.zip(to.scale_multipliers.chunks_mut(4)).for_each(|(byte, scales)| split_above(byte, 2, 4, scales));
    centre_six_bits(to.scale_multipliers);
    look_up(&block[8..], &IQ4_LEVELS, to.codes);
}

fn mxfp4(block: &[u8], to: Decoded) {
    // The byte is an f32's exponent, and it is halved since the levels are doubled. The least two are then subnormal.
    let exponent = u32::from(block[0]);
    *to.scale = f32::from_bits(if exponent < 2 { 1 << (21 + exponent) } else { (exponent - 1) << 23 });
    look_up(&block[1..], &FP4_LEVELS, to.codes);
}
