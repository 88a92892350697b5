//! Checks of the arguments that several operations take.

use crate::codes::DType;
use crate::convert::number_bits;
use crate::engine::MAX_ELEMENTS;
use crate::ensure;
use crate::error::{INVALID, List, Result, TOO_LARGE};
use crate::op::{Dims, MAX_RANK, Operand};
use crate::tensor::Tensor;

/// An argument that may be a tensor or a number.
#[derive(Clone)]
pub enum TensorOrNumber {
    Tensor(Tensor),
    Number(f64),
}

impl TensorOrNumber {
    /// The value as an operand of `shape`. A number must fit `dtype`.
    #[inline(never)]
    pub fn operand(&self, name: &str, shape: &[usize], dtype: DType) -> Result<Operand> {
        match self {
            Self::Tensor(x) => Ok(x.broadcast(name, shape)?.operand()),
            Self::Number(value) => Ok(Operand::constant(number_bits(name, *value, dtype)?, dtype.wide(), shape.len())),
        }
    }

    /// As `operand`, for a value that must be a float if `dtype` is one, and else an integer.
    #[inline(never)]
    pub fn typed_operand(&self, name: &str, shape: &[usize], dtype: DType) -> Result<Operand> {
        match self {
            Self::Tensor(x) if dtype.is_float() => require_float(name, x)?,
            Self::Tensor(x) => {
                ensure!(
                    !x.dtype.is_float(),
                    INVALID,
                    "{name} is {}, but must have an integer dtype; use cast",
                    x.dtype
                );
            }
            Self::Number(_) => {}
        }
        self.operand(name, shape, dtype)
    }
}

/// An optional float tensor as an operand of `shape`.
#[inline(never)]
pub fn float_or(name: &str, x: Option<&Tensor>, default: f32, shape: &[usize]) -> Result<Operand> {
    x.map_or(TensorOrNumber::Number(default.into()), |x| TensorOrNumber::Tensor(x.clone())).typed_operand(
        name,
        shape,
        DType::F32,
    )
}

#[inline(never)]
pub fn require_float(name: &str, x: &Tensor) -> Result<()> {
    ensure!(x.dtype.is_float(), INVALID, "{name} is {}, but must be f32 or f16; use cast", x.dtype);
    Ok(())
}

/// An axis of `shape`, which may count from the end.
#[inline(never)]
pub fn axis_of(axis: i64, shape: &[usize]) -> Result<usize> {
    let rank = shape.len() as i64;
    ensure!((-rank..rank).contains(&axis), INVALID, "axis {axis} is out of range for shape {}", List(shape));
    Ok(axis.rem_euclid(rank) as usize)
}

/// Distinct axes of `shape`, in the order given.
pub fn axes_of(name: &str, axes: &[i64], shape: &[usize]) -> Result<Dims> {
    let mut resolved = Dims::new();
    for &axis in axes {
        let axis = axis_of(axis, shape)?;
        ensure!(!resolved.contains(&axis), INVALID, "{name} {} names axis {axis} twice", List(axes));
        resolved.push(axis);
    }
    Ok(resolved)
}

/// A count that is at least `least`.
#[inline(never)]
pub fn count_of(name: &str, value: i64, least: i64) -> Result<usize> {
    ensure!(value >= least, INVALID, "{name} is {value}, but must be at least {least}");
    ensure!(value <= MAX_ELEMENTS as i64, TOO_LARGE, "{name} is {value}, over the limit of {MAX_ELEMENTS}");
    Ok(value as usize)
}

#[inline(never)]
pub fn check_limit(name: &str, extent: usize, limit: usize) -> Result<()> {
    ensure!(extent <= limit, TOO_LARGE, "{name} is {extent}, over the limit of {limit}");
    Ok(())
}

pub fn shape_of(extents: &[i64]) -> Result<Dims> {
    let rank = extents.len();
    ensure!(rank <= MAX_RANK, TOO_LARGE, "shape has rank {rank}, over the limit of {MAX_RANK}");
    ensure!(extents.iter().all(|&extent| extent >= 0), INVALID, "shape {} has a negative extent", List(extents));
    ensure!(
        extents.iter().all(|&extent| extent <= MAX_ELEMENTS as i64),
        TOO_LARGE,
        "shape {} has an extent over the limit of {MAX_ELEMENTS}",
        List(extents)
    );
    Ok(extents.iter().map(|&extent| extent as usize).collect())
}
