//! Rotary position embedding.

use super::arguments::{TensorOrNumber, check_limit, require_float};
use super::elementwise::cast;
use crate::backend::Backend;
use crate::codes::DType;
use crate::engine::Engine;
use crate::ensure;
use crate::error::{Error, INVALID, List, MISMATCH, Number, Result};
use crate::layout::fold;
use crate::op::{Dims, Op, Operand, Rope, Rotation, STEPS_PER_RADIAN};
use crate::pool::Purpose;
use crate::tensor::Tensor;

/// A head is turned in one piece.
const MAX_TURNED_SIZE: usize = 1 << 16;

pub struct RopeOptions {
    /// The base, or a frequency for each pair.
    pub angles: TensorOrNumber,
    pub size: Option<f64>,
    pub interleaved: bool,
}

impl RopeOptions {
    /// The rotation of heads of `head_size`, unless none of their elements turn. `prefix` leads the options' names.
    pub(super) fn rotation(&self, engine: &mut Engine, head_size: usize, prefix: &str) -> Result<Option<Rotation>> {
        let size = self.size.unwrap_or(head_size as f64);
        ensure!(
            (0.0..=head_size as f64).contains(&size) && (size as usize).is_multiple_of(2),
            INVALID,
            "{prefix}size is {}, but must be even, and from 0 to the head's size, {head_size}",
            Number(size)
        );
        let (size, pairs) = (size as usize, size as usize / 2);
        let frequencies = match &self.angles {
            TensorOrNumber::Number(base) => {
                ensure!(*base > 0.0, INVALID, "{prefix}base is {}, but must be above 0", Number(*base));
                frequencies_of(engine, *base, pairs)?
            }
            TensorOrNumber::Tensor(given) => {
                require_float(&format!("{prefix}frequencies"), given)?;
                let shape = List(&given.shape);
                ensure!(
                    given.shape[..] == [pairs],
                    MISMATCH,
                    "{prefix}frequencies has shape {shape}, but needs [{pairs}]"
                );
                given.operand()
            }
        };
        Ok((size > 0).then_some(Rotation { frequencies, size, interleaved: self.interleaved }))
    }
}

/// Uploads `base^(-i / pairs)` for each pair, in fixed point.
fn frequencies_of(engine: &mut Engine, base: f64, pairs: usize) -> Result<Operand> {
    let table = engine.empty(&[pairs], DType::U32, Purpose::Upload)?;
    let radians = |pair: usize| base.powf(-(pair as f64) / pairs as f64);
    let steps: Vec<_> = (0..pairs).map(|pair| (radians(pair) * STEPS_PER_RADIAN + 0.5) as u64 as u32).collect();
    engine.backend.write(table.storage.buffer(), 0, bytemuck::cast_slice(&steps));
    Ok(table.operand())
}

pub fn rope(engine: &mut Engine, x: &Tensor, offset: &TensorOrNumber, options: &RopeOptions) -> Result<Tensor> {
    require_float("x", x)?;
    let Some((outer, &[_, head_size])) = x.shape.split_last_chunk() else {
        let shape = List(&x.shape);
        return Err(Error::new(MISMATCH, format_args!("x has shape {shape}, but needs [..., tokens, headSize]")));
    };
    let offset = match offset {
        // One number serves every sequence, whatever its rank.
        TensorOrNumber::Tensor(one) if one.count() == 1 => &TensorOrNumber::Tensor(one.clone().with_shape(Dims::new())),
        _ => offset,
    };
    let mut offset = offset.typed_operand("offset", outer, DType::I32)?;
    (0..2).for_each(|_| offset.strides.push(0));
    engine.check_size(&x.shape, x.dtype)?;
    check_limit("the head size of x", head_size, MAX_TURNED_SIZE)?;
    match options.rotation(engine, head_size, "")? {
        Some(rotation) => turn(engine, x, offset, rotation, x.dtype),
        None => cast(engine, x, x.dtype),
    }
}

/// `offset` has the axes of `x`.
pub(super) fn turn(
    engine: &mut Engine,
    x: &Tensor,
    offset: Operand,
    rotation: Rotation,
    dtype: DType,
) -> Result<Tensor> {
    let (mut shape, mut operands) = (x.shape, [x.operand(), offset]);
    fold(&mut shape, &mut operands, 0..x.rank() - 2);
    engine.run(Op::Rope(Rope { shape, x: operands[0], offset: operands[1], rotation }), &x.shape, dtype)
}
