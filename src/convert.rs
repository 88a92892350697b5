//! Brings the caller's arrays in, a piece at a time, converting their values where the dtype asks for it.

use std::rc::Rc;

use half::f16;

use crate::backend::Backend;
use crate::codes::DType;
use crate::engine::Engine;
use crate::ensure;
use crate::error::{Error, INVALID, List, MISMATCH, Number, Result};
use crate::pool::Purpose;
use crate::tensor::Tensor;

/// Bytes that live outside this module's memory.
pub trait Bytes {
    fn size(&self) -> usize;
    fn read(&self, offset: usize, into: &mut [u8]);
}

impl Bytes for Vec<u8> {
    fn size(&self) -> usize {
        self.len()
    }

    fn read(&self, offset: usize, into: &mut [u8]) {
        into.copy_from_slice(&self[offset..][..into.len()]);
    }
}

/// The element type of a caller's array.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    Stored(DType),
    F64,
    I64,
}

impl Element {
    pub fn parse(argument: &str, name: &str) -> Result<Self> {
        Ok(match name {
            "f64" => Self::F64,
            "i64" => Self::I64,
            _ => Self::Stored(crate::error::choose(argument, name, DType::NAMES)?),
        })
    }

    pub fn size(self) -> usize {
        match self {
            Self::Stored(dtype) => dtype.size(),
            Self::F64 | Self::I64 => 8,
        }
    }

    /// The typed array that holds such elements.
    pub fn array_name(self) -> &'static str {
        match self {
            Self::Stored(dtype) => dtype.row().array,
            Self::F64 => "Float64Array",
            Self::I64 => "BigInt64Array",
        }
    }

    pub fn default_dtype(self) -> DType {
        match self {
            Self::Stored(dtype) if dtype.is_for_tensors() => dtype,
            Self::Stored(_) | Self::F64 => DType::F32,
            Self::I64 => DType::I32,
        }
    }

    /// Element `index` of `bytes`.
    #[inline]
    pub fn get(self, bytes: &[u8], index: usize) -> f64 {
        fn at<T: bytemuck::Pod>(bytes: &[u8], index: usize) -> T {
            bytemuck::pod_read_unaligned(&bytes[index * size_of::<T>()..][..size_of::<T>()])
        }
        match self {
            Self::Stored(DType::F32) => at::<f32>(bytes, index).into(),
            Self::Stored(DType::F16) => at::<f16>(bytes, index).to_f32().into(),
            Self::Stored(DType::I32) => at::<i32>(bytes, index).into(),
            Self::Stored(DType::U32) => at::<u32>(bytes, index).into(),
            Self::Stored(DType::I16) => at::<i16>(bytes, index).into(),
            Self::Stored(DType::I8) => at::<i8>(bytes, index).into(),
            Self::Stored(DType::U8) => bytes[index].into(),
            Self::Stored(DType::Bf16) => f32::from_bits(u32::from(at::<u16>(bytes, index)) << 16).into(),
            Self::F64 => at(bytes, index),
            Self::I64 => at::<i64>(bytes, index) as f64,
        }
    }
}

/// One of the caller's typed arrays.
#[derive(Clone)]
pub struct Array {
    pub bytes: Rc<dyn Bytes>,
    pub element: Element,
}

impl Array {
    pub fn count(&self) -> usize {
        self.bytes.size() / self.element.size()
    }
}

/// Rounds once, to nearest and ties to even.
fn round_to_f16(value: f64) -> f16 {
    // Rounding to f32 with a sticky last bit first keeps the second rounding honest.
    let near = value as f32;
    let inexact = near.is_finite() && f64::from(near) != value;
    let toward_zero = near.to_bits() - u32::from(f64::from(near).abs() > value.abs() && inexact);
    f16::from_f32(f32::from_bits(toward_zero | u32::from(inexact)))
}

/// The bits of `value` as `dtype.wide()`, if `dtype` can hold it. Floats are rounded to `dtype`.
pub fn wide_bits(value: f64, dtype: DType) -> Option<u32> {
    let (least, greatest) = dtype.range();
    match dtype {
        DType::F32 => Some((value as f32).to_bits()),
        DType::F16 => Some(round_to_f16(value).to_f32().to_bits()),
        _ => ((least..=greatest).contains(&value) && value.trunc() == value).then_some(value as i64 as u32),
    }
}

/// As [`wide_bits`], for the argument `name`.
#[inline(never)]
pub fn number_bits(name: &str, value: f64, dtype: DType) -> Result<u32> {
    wide_bits(value, dtype).ok_or_else(|| cannot_hold(name, value, dtype))
}

fn cannot_hold(name: &str, value: f64, dtype: DType) -> Error {
    Error::new(INVALID, format_args!("{name} is {}, which {dtype} cannot hold", Number(value)))
}

/// The advice for a new tensor whose dtype cannot hold one of its values.
pub const ROUND_BY_CAST: &str = "to truncate and saturate, make an f32 tensor and use cast";

/// A tensor for `data` to fill, once it is clear that the two agree in size.
pub fn destination(engine: &mut Engine, data: &Array, shape: &[usize], dtype: DType) -> Result<Tensor> {
    let count = engine.check_size(shape, dtype)? / dtype.size();
    let (needed, given) = (count as u64 * data.element.size() as u64, data.bytes.size());
    ensure!(
        needed == given as u64,
        MISMATCH,
        "shape {} needs {count} values ({needed} bytes), but the data has {} ({given} bytes)",
        List(shape),
        data.count()
    );
    engine.empty(shape, dtype, Purpose::Upload)
}

/// Fills a tensor from [`destination`] with the values of `data`.
pub fn upload(engine: &mut Engine, data: &Array, to: &Tensor) -> Result<()> {
    upload_with(engine, data, to, |i, value| match to.dtype {
        DType::F16 => Ok(round_to_f16(value).to_bits().into()),
        dtype => wide_bits(value, dtype)
            .ok_or_else(|| cannot_hold(&format!("data[{i}]"), value, dtype).advise(ROUND_BY_CAST)),
    })
}

/// As [`upload`], where `bits_of` turns an element's index and value into what is stored.
pub fn upload_with(
    engine: &mut Engine,
    data: &Array,
    to: &Tensor,
    bits_of: impl Fn(usize, f64) -> Result<u32>,
) -> Result<()> {
    const PIECE: usize = 16_384;
    let (from_size, to_size) = (data.element.size(), to.dtype.size());
    let mut source = vec![0; PIECE.min(data.count()) * from_size];
    let mut converted = vec![0; PIECE.min(data.count()) * to_size + 4];
    for start in (0..data.count()).step_by(PIECE) {
        let count = PIECE.min(data.count() - start);
        data.bytes.read(start * from_size, &mut source[..count * from_size]);
        for i in 0..count {
            let bits = bits_of(start + i, data.element.get(&source, i))?;
            // The next element overwrites the bytes that a narrow one does not need.
            converted[i * to_size..][..4].copy_from_slice(&bits.to_le_bytes());
        }
        engine.backend.write(to.storage.buffer(), start * to_size, &converted[..(count * to_size).next_multiple_of(4)]);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn f16_is_rounded_once() {
        let tie = 1.0 + 2f64.powi(-11);
        assert_eq!(round_to_f16(tie).to_bits(), 0x3c00);
        assert_eq!(round_to_f16(tie + 1e-12).to_bits(), 0x3c01);
        assert_eq!(round_to_f16(65520.0 - 1e-9).to_bits(), 0x7bff);
        assert_eq!(round_to_f16(-1e300), f16::NEG_INFINITY);
        assert!(round_to_f16(f64::NAN).is_nan());
    }

    #[test]
    fn integers_must_fit_exactly() {
        assert_eq!(wide_bits(-128.0, DType::I8), Some(-128i32 as u32));
        assert_eq!(wide_bits(4294967295.0, DType::U32), Some(u32::MAX));
        for value in [256.0, -1.0, 0.5, f64::NAN] {
            assert_eq!(wide_bits(value, DType::U8), None);
        }
    }
}
