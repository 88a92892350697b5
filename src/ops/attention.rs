//! Scaled dot-product attention.

use super::arguments::{check_limit, require_float};
use super::cache::{MAX_POSITIONS, appending, run_append, run_appending};
use super::elementwise::full;
use super::rope::{RopeOptions, turn};
use crate::codes::{DType, MAX_HEAD_SIZE};
use crate::engine::Engine;
use crate::ensure;
use crate::error::{Error, INVALID, List, MISMATCH, Number, Result};
use crate::op::{Attention, Keys, Mask, Op, Operand, Rotation};
use crate::tensor::Tensor;

/// Keeps the products of two counts of heads within 32 bits.
const MAX_HEADS: usize = 1 << 15;

pub struct AttentionOptions<'a> {
    pub scale: Option<f32>,
    pub causal: bool,
    pub window: Option<i64>,
    pub mask: Option<&'a Tensor>,
    pub softcap: Option<f32>,
    pub cache: Option<&'a Tensor>,
    pub rope: Option<RopeOptions>,
}

pub fn attention(engine: &mut Engine, [q, k, v]: [&Tensor; 3], options: &AttentionOptions) -> Result<Tensor> {
    let mut op = describe([q, k, v], options)?;
    let shape = [op.batch, op.tokens, op.heads, op.value_size];
    engine.check_size(&shape, q.dtype)?;
    let rotation = options.rope.as_ref().map(|rope| rope.rotation(engine, op.key_size, "rope.")).transpose()?.flatten();

    let result = match options.cache {
        Some(cache) => {
            let append = appending(cache, ["k", "v"], [k, v], rotation)?;
            op.keys = Keys::Cached { append, norms: [None; 2] };
            if shape.contains(&0) {
                let empty = engine.new_result(&shape, q.dtype)?;
                run_append(engine, cache, append).map(|()| empty)
            } else {
                run_appending(engine, cache, Op::Attention(op), &shape, q.dtype)
            }
        }
        None if op.key_count() == 0 => full(engine, &shape, 0.0, q.dtype),
        None => {
            if let Some(rotation) = rotation {
                turn_both(engine, &mut op, [q, k, v], rotation)?;
            }
            engine.run(Op::Attention(op), &shape, q.dtype)
        }
    };
    // Heads lie side by side, as the product that follows wants them.
    Ok(result?.permuted(&[0, 2, 1, 3]))
}

/// Turns the keys from position 0, and the queries as the last of those.
fn turn_both(engine: &mut Engine, op: &mut Attention, [q, k, v]: [&Tensor; 3], rotation: Rotation) -> Result<()> {
    let count = op.key_count();
    let mut turned = |x, first: usize| {
        turn(engine, x, Operand::constant(first as u32, DType::I32, 4), rotation, DType::F32).map(|x| x.operand())
    };
    op.q = turned(q, count.wrapping_sub(op.tokens))?;
    op.keys = Keys::Tensors { k: turned(k, 0)?, v: v.operand(), count };
    Ok(())
}

/// The work, as if there were no cache and no rotation.
fn describe([q, k, v]: [&Tensor; 3], options: &AttentionOptions) -> Result<Attention> {
    let [batch, heads, tokens, key_size] = extents("q", q, "[batch, heads, tokens, d]")?;
    let [k_batch, kv_heads, count, k_size] = extents("k", k, "[batch, kvHeads, keys, d]")?;
    let [.., value_size] = extents("v", v, "[batch, kvHeads, keys, dv]")?;
    let [q_shape, k_shape, v_shape] = [q, k, v].map(|x| List(&x.shape));
    ensure!(
        [k_batch, k_size] == [batch, key_size],
        MISMATCH,
        "q has shape {q_shape} and k has {k_shape}, whose first or last extents differ"
    );
    ensure!(
        k.shape[..3] == v.shape[..3],
        MISMATCH,
        "k has shape {k_shape} and v has {v_shape}, but only the last extents may differ"
    );
    ensure!(
        kv_heads > 0 && key_size > 0,
        MISMATCH,
        "k has shape {k_shape}, but needs at least one head of one element"
    );
    check_limit("the head size of q", key_size, MAX_HEAD_SIZE)?;
    check_limit("the head size of v", value_size, MAX_HEAD_SIZE)?;
    check_limit("the number of heads", heads.max(kv_heads), MAX_HEADS)?;
    check_limit("the number of tokens or keys", tokens.max(count), MAX_POSITIONS)?;
    if let Some(softcap) = options.softcap {
        ensure!(
            softcap.is_normal() && softcap > 0.0,
            INVALID,
            "softcap is {}, but must be above 0",
            Number(softcap.into())
        );
    }
    // A cache's length is checked when the work is placed after it.
    let known_count = options.cache.is_none().then_some(count);
    Ok(Attention {
        batch,
        heads,
        kv_heads,
        tokens,
        key_size,
        value_size,
        q: q.operand(),
        keys: Keys::Tensors { k: k.operand(), v: v.operand(), count },
        mask: options.mask.map(|mask| mask_of(mask, [batch, heads, tokens], known_count)).transpose()?,
        scale: options.scale.unwrap_or((key_size as f32).sqrt().recip()),
        softcap: options.softcap,
        window: window_of(options)?,
    })
}

fn extents(name: &str, x: &Tensor, axes: &str) -> Result<[usize; 4]> {
    require_float(name, x)?;
    let wrong_rank = |_| Error::new(MISMATCH, format_args!("{name} has shape {}, but needs {axes}", List(&x.shape)));
    x.shape[..].try_into().map_err(wrong_rank)
}

fn mask_of(mask: &Tensor, [batch, heads, tokens]: [usize; 3], known_count: Option<usize>) -> Result<Mask> {
    require_float("mask", mask)?;
    let keys = mask.shape.last().copied().unwrap_or(1);
    Ok(Mask { operand: mask.broadcast("mask", &[batch, heads, tokens, known_count.unwrap_or(keys)])?.operand(), keys })
}

fn window_of(options: &AttentionOptions) -> Result<Option<usize>> {
    let Some(window) = options.window else { return Ok(options.causal.then_some(MAX_POSITIONS)) };
    ensure!(options.causal, INVALID, "window is {window}, but needs causal to be true");
    ensure!(window >= 1, INVALID, "window is {window}, but must be at least 1");
    Ok(Some(window.min(MAX_POSITIONS as i64) as usize))
}
