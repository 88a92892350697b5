//! The importers of dense, int8 and MatMulNBits weights. Each checks every length before anything is allocated.

use half::f16;

use super::pack::{Column, Conversion, Source, Table};
use crate::codes::{DType, MIN_GROUP, ZeroMode};
use crate::convert::{Array, Element, number_bits};
use crate::ensure;
use crate::error::{Error, INVALID, List, MISMATCH, Number, Result};
use crate::op::{Blocks, Encoding};

/// One number for all the weights, or an array.
#[derive(Clone)]
pub enum Numbers {
    One(f64),
    Many(Array),
}

/// How floats are to be quantized.
#[derive(Clone, Copy)]
pub struct Quantization {
    pub bits: i64,
    pub block_size: i64,
}

/// The argument `name` as a table, if it has one of `dtypes` and `length` elements for each of `n` columns.
pub(super) fn table(name: &str, array: &Array, dtypes: &[DType], length: u64, n: usize) -> Result<Table> {
    let fits = matches!(array.element, Element::Stored(dtype) if dtypes.contains(&dtype));
    if !fits {
        let names: Vec<_> = dtypes.iter().map(|&dtype| Element::Stored(dtype).array_name()).collect();
        let given = array.element.array_name();
        return Err(Error::new(
            INVALID,
            format_args!("{name} has the type {given}, but must be one of {}", List(&names)),
        ));
    }
    let (needed, count) = (length.saturating_mul(n as u64), array.count());
    ensure!(
        needed == count as u64,
        MISMATCH,
        "{name} has length {count}, but needs {needed} ({length} for each of n = {n})"
    );
    Ok(Table { array: array.clone(), length: length as usize, strided: false })
}

pub(super) const FLOATS: &[DType] = &[DType::F32, DType::F16];

fn block_size_of(name: &str, size: i64) -> Result<usize> {
    let fits = (MIN_GROUP as i64..=1 << 30).contains(&size) && size.count_ones() == 1;
    ensure!(fits, INVALID, "{name} is {size}, but must be a power of two from {MIN_GROUP} to 2^30");
    Ok(size as usize)
}

/// A source whose columns `decode` makes into codes and tables.
pub(super) fn decoded(
    shape: [usize; 2],
    blocks: Blocks,
    tables: Vec<Table>,
    decode: impl Fn(&[&[u8]], &mut Column) -> Result<()> + 'static,
) -> Source {
    Source::new(shape, Encoding::Quantized(blocks), tables, Conversion::Decode(Box::new(decode)))
}

pub fn dense([k, n]: [usize; 2], data: &Array, kn: bool, quantize: Option<Quantization>) -> Result<Source> {
    let values = Table { strided: kn, ..table("data", data, FLOATS, k as u64, n)? };
    floats([k, n], values, data.element.default_dtype(), quantize)
}

/// Values of any float dtype, kept as they are or quantized.
pub(super) fn floats(
    [k, n]: [usize; 2],
    values: Table,
    dtype: DType,
    quantize: Option<Quantization>,
) -> Result<Source> {
    let Some(Quantization { bits, block_size }) = quantize else {
        let copy = |sources: &[&[u8]], column: &mut Column| {
            bytemuck::cast_slice_mut(&mut column.values)[..sources[0].len()].copy_from_slice(sources[0]);
            Ok(())
        };
        return Ok(Source::new([k, n], Encoding::Dense(dtype), vec![values], Conversion::Decode(Box::new(copy))));
    };
    ensure!(bits == 4 || bits == 8, INVALID, "quantize.bits is {bits}, but must be 4 or 8");
    let group = block_size_of("quantize.blockSize", block_size)?;
    let blocks = Blocks::symmetric(bits as usize, group, DType::F32, if bits == 4 { 8.0 } else { 0.0 });
    Ok(decoded([k, n], blocks, vec![values], move |sources, Column { codes, scales, .. }| {
        let blocks = codes[..k].chunks_mut(group).zip(sources[0].chunks(group.saturating_mul(dtype.size())));
        for ((codes, bytes), scale) in blocks.zip(scales) {
            *scale = match dtype {
                DType::F16 => {
                    quantize_block(bytes.as_chunks().0, |half| f16::from_le_bytes(half).to_f32(), bits, codes)
                }
                DType::Bf16 => quantize_block(
                    bytes.as_chunks().0,
                    |[low, high]| f32::from_le_bytes([0, 0, low, high]),
                    bits,
                    codes,
                ),
                _ => quantize_block(bytes.as_chunks().0, f32::from_le_bytes, bits, codes),
            }?;
        }
        Ok(())
    }))
}

/// Fills `codes`, and gives their scale.
fn quantize_block<T: Copy>(values: &[T], read: impl Fn(T) -> f32, bits: i64, codes: &mut [u8]) -> Result<f32> {
    /// Adding 1.5 × 2²³ rounds a float to an integer, which is then the difference of the two as bits.
    const ROUNDER: f32 = 12_582_912.0;
    // With the sign as their last bit, values are in the order of their magnitudes, and NaN is the greatest.
    // Of two opposites, the negative one is chosen.
    let mut greatest = 0;
    for &value in values {
        greatest = read(value).to_bits().rotate_left(1).max(greatest);
    }
    let extreme = f32::from_bits(greatest.rotate_right(1));
    ensure!(extreme.is_finite(), INVALID, "data holds {}, which cannot be quantized", Number(extreme.into()));
    // Four bits have one more negative step than positive ones, so the extreme value is given that side.
    let (scale, least, most, zero) =
        if bits == 4 { (extreme / -8.0, -8, 7, 8) } else { (extreme.abs() / 127.0, -127, 127, 0) };
    let divisor = if scale == 0.0 { 1.0 } else { scale };
    for (code, &value) in codes.iter_mut().zip(values) {
        let steps = (read(value) / divisor + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()).cast_signed();
        *code = (steps.max(least).min(most) + zero) as u8;
    }
    Ok(scale)
}

pub fn int8([k, n]: [usize; 2], data: &Array, kn: bool, scales: Numbers, zeros: Numbers) -> Result<Source> {
    const BYTES: &[DType] = &[DType::I8, DType::U8];
    let mut tables = vec![Table { strided: kn, ..table("data", data, BYTES, k as u64, n)? }];
    // Unsigned codes become signed ones by moving their zero.
    let flip: u8 = if data.element == Element::Stored(DType::U8) { 128 } else { 0 };
    let mut blocks = Blocks { has_sums: true, ..Blocks::symmetric(8, 1 << 31, DType::F32, 0.0) };
    if let Numbers::Many(array) = &scales {
        tables.push(table("scales", array, FLOATS, 1, n)?);
    }
    match &zeros {
        Numbers::Many(array) => {
            tables.push(table("zeroPoints", array, BYTES, 1, n)?);
            blocks.zero_mode = ZeroMode::ZeroPoints;
        }
        Numbers::One(zero) => {
            blocks.zero = number_bits("zeroPoints", *zero, DType::I16)? as i32 as f32 - f32::from(flip)
        }
    }
    let last_table = tables.len() - 1;
    Ok(decoded([k, n], blocks, tables, move |sources, column| {
        column.codes.iter_mut().zip(sources[0]).for_each(|(to, from)| *to = from ^ flip);
        column.scales[0] = scales.get(sources[1], 0);
        column.zeros[0] = zeros.get(sources[last_table], 0) - f32::from(flip);
        Ok(())
    }))
}

impl Numbers {
    fn get(&self, bytes: &[u8], index: usize) -> f32 {
        match self {
            Self::One(value) => *value as f32,
            Self::Many(array) => array.element.get(bytes, index) as f32,
        }
    }
}

/// The arguments of ONNX's MatMulNBits, beside its codes.
pub struct NBits {
    pub bits: i64,
    pub block_size: i64,
    pub scales: Array,
    pub zeros: Option<Numbers>,
}

pub fn matmul_nbits([k, n]: [usize; 2], data: &Array, source: &NBits) -> Result<Source> {
    ensure!(matches!(source.bits, 2 | 4 | 8), INVALID, "bits is {}, but must be 2, 4 or 8", source.bits);
    let (bits, group) = (source.bits as usize, block_size_of("blockSize", source.block_size)?);
    let groups = k.div_ceil(group);
    let packed_bytes = |codes: u64| (codes * bits as u64).div_ceil(8);
    let mut tables = vec![
        table("data", data, &[DType::U8], packed_bytes(groups as u64 * group as u64), n)?,
        table("scales", &source.scales, FLOATS, groups as u64, n)?,
    ];
    let flip: u8 = if bits == 8 { 128 } else { 0 };
    let zeros = source.zeros.clone().unwrap_or(Numbers::One((1 << (bits - 1)).into()));
    let packed_zeros = matches!(&zeros, Numbers::Many(array) if array.element == Element::Stored(DType::U8));
    let mut blocks = Blocks::symmetric(bits.max(4), group, source.scales.element.default_dtype(), 0.0);
    match &zeros {
        Numbers::One(zero) => {
            ensure!(zero.is_finite(), INVALID, "zeroPoints is {}, but must be finite", Number(*zero));
            blocks.zero = *zero as f32 - f32::from(flip);
        }
        Numbers::Many(array) => {
            let length = if packed_zeros { packed_bytes(groups as u64) } else { groups as u64 };
            tables.push(table("zeroPoints", array, &[DType::U8, DType::F32, DType::F16], length, n)?);
            blocks.zero_mode = ZeroMode::ZeroPoints;
            // f16 holds whole zeros exactly, but not fractions that are f32 or have been moved.
            if !packed_zeros && (flip != 0 || array.element.size() == 4) {
                blocks.table = DType::F32;
            }
        }
    }
    let scale_element = source.scales.element;
    let unpack = move |bytes: &[u8], i: usize| (bytes[i * bits / 8] >> (i * bits % 8)) & (0xff >> (8 - bits));
    Ok(decoded([k, n], blocks, tables, move |sources, column| {
        column.codes[..k].iter_mut().enumerate().for_each(|(i, code)| *code = unpack(sources[0], i) ^ flip);
        for g in 0..groups {
            column.scales[g] = scale_element.get(sources[1], g) as f32;
            let zero = if packed_zeros { unpack(sources[2], g).into() } else { zeros.get(sources[2], g) };
            column.zeros[g] = zero - f32::from(flip);
        }
        Ok(())
    }))
}
