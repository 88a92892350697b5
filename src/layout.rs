//! The arithmetic of shapes and strides. What has many callers is out of line, for the sake of the download.

use std::ops::Range;

use crate::op::{Dims, MAX_RANK, Operand};

#[inline(never)]
pub fn dims(values: &[usize]) -> Dims {
    values.iter().copied().collect()
}

/// The elements of a shape.
#[inline(never)]
pub fn count(shape: &[usize]) -> usize {
    shape.iter().product()
}

#[inline(never)]
pub fn pick(values: &[usize], order: &[usize]) -> Dims {
    order.iter().map(|&axis| values[axis]).collect()
}

/// The order that undoes `order`.
#[inline(never)]
pub fn inverse(order: &[usize]) -> Dims {
    let mut inverse = dims(order);
    order.iter().enumerate().for_each(|(place, &axis)| inverse[axis] = place);
    inverse
}

#[inline(never)]
pub fn row_major(shape: &[usize]) -> Dims {
    let mut strides = dims(shape);
    let mut stride = 1;
    for (slot, extent) in strides.iter_mut().zip(shape).rev() {
        *slot = stride;
        stride *= extent;
    }
    strides
}

/// The shape that both broadcast to, if there is one.
pub fn common_shape(a: &[usize], b: &[usize]) -> Option<Dims> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = dims(long);
    for (extent, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *extent == 1 {
            *extent = other;
        } else if other != 1 && other != *extent {
            return None;
        }
    }
    Some(shape)
}

/// Merges those of `axes` that every operand steps through evenly. Returns how many are left, which is at least one.
pub fn fold(shape: &mut Dims, operands: &mut [Operand], axes: Range<usize>) -> usize {
    let mut end = axes.end;
    for axis in axes.clone().rev() {
        let joins_next = axis + 1 < end
            && operands.iter().all(|x| Some(x.strides[axis]) == x.strides[axis + 1].checked_mul(shape[axis + 1]));
        if shape[axis] == 1 || joins_next {
            let extent = shape.remove(axis);
            if extent != 1 {
                shape[axis] *= extent;
            }
            for operand in operands.iter_mut() {
                operand.strides.remove(axis);
            }
            end -= 1;
        }
    }
    if end == axes.start {
        shape.insert(end, 1);
        operands.iter_mut().for_each(|operand| operand.strides.insert(end, 0));
        end += 1;
    }
    end - axes.start
}

/// Merges as many axes as the operands allow.
#[inline(never)]
pub fn fold_all(shape: &[usize], operands: &mut [Operand]) -> Dims {
    let mut folded = dims(shape);
    fold(&mut folded, operands, 0..shape.len());
    folded
}

/// The strides that view the same elements under `new_shape`, if each of its axes lies within one even run of the old
/// ones. The shapes have the same count, which is not 0.
pub fn restride(shape: &[usize], strides: &[usize], new_shape: &[usize]) -> Option<Dims> {
    let mut view = [Operand { strides: dims(strides), ..Operand::default() }];
    let extents = fold_all(shape, &mut view);
    let mut runs = extents.iter().copied().zip(view[0].strides.iter().copied()).rev();
    let (mut left, mut stride) = runs.next()?;
    let mut new_strides = dims(new_shape);
    for (slot, &extent) in new_strides.iter_mut().zip(new_shape).rev() {
        if left == 1 && extent > 1 {
            (left, stride) = runs.next()?;
        }
        if left % extent != 0 {
            return None;
        }
        *slot = stride;
        left /= extent;
        stride = stride.wrapping_mul(extent);
    }
    Some(new_strides)
}

/// The coarsest shape of which each of `a` and `b` is a merging of axes. They have the same count, which is not 0.
pub fn refine(a: &[usize], b: &[usize]) -> Option<Dims> {
    let mut sides = [a, b].map(|shape| shape.iter().copied().rev().filter(|&extent| extent > 1));
    let (mut left, mut refined) = ([1, 1], Dims::new());
    loop {
        for (left, side) in left.iter_mut().zip(&mut sides).filter(|side| *side.0 == 1) {
            *left = side.next().unwrap_or(1);
        }
        let extent = left[0].min(left[1]);
        if extent == 1 {
            return Some(if refined.is_empty() { dims(&[1]) } else { refined });
        }
        if left.iter().any(|left| left % extent != 0) || refined.len() == MAX_RANK {
            return None;
        }
        refined.insert(0, extent);
        left = left.map(|left| left / extent);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strided(strides: &[usize]) -> Operand {
        Operand { strides: dims(strides), ..Operand::float(0.0, 0) }
    }

    #[test]
    fn folds_only_what_every_operand_allows() {
        let mut operands = [strided(&[12, 12, 4, 1]), strided(&[0, 0, 0, 1])];
        assert_eq!(fold_all(&[2, 1, 3, 4], &mut operands)[..], [6, 4]);
        assert_eq!(operands.map(|x| x.strides), [dims(&[4, 1]), dims(&[0, 1])]);
    }

    #[test]
    fn folding_leaves_one_axis() {
        assert_eq!(fold_all(&[], &mut [strided(&[])])[..], [1]);
        assert_eq!(fold_all(&[1, 1], &mut [strided(&[5, 7])])[..], [1]);
    }

    #[test]
    fn refining_cuts_at_the_edges_of_both() {
        assert_eq!(refine(&[6, 4], &[2, 1, 12]), Some(dims(&[2, 3, 4])));
        assert_eq!(refine(&[1, 1], &[1]), Some(dims(&[1])));
        assert_eq!(refine(&[2, 3], &[3, 2]), None);
    }

    #[test]
    fn broadcasts_as_numpy() {
        assert_eq!(common_shape(&[5, 1, 3], &[0, 1]), Some(dims(&[5, 0, 3])));
        assert_eq!(common_shape(&[2, 3], &[2]), None);
    }
}
