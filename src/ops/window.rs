//! The geometry that convolutions and pooling share. A signal, of shape [N, C, L], is taken as an image of one row.

use super::arguments::count_of;
use crate::engine::MAX_ELEMENTS;
use crate::ensure;
use crate::error::{INVALID, List, MISMATCH, Result, TOO_LARGE};
use crate::layout::dims;
use crate::op::{Dims, Window};
use crate::tensor::Tensor;

/// How a window moves. Each pair is for y, then x.
pub struct Motion {
    /// Whether it is along a signal, in which case it stands still in y.
    pub is_1d: bool,
    /// Top, bottom, left and right.
    pub padding: [i64; 4],
    pub strides: [i64; 2],
    pub dilations: [i64; 2],
}

impl Motion {
    /// `x` with four axes. `layout` names the first two.
    #[inline(never)]
    pub fn planes(&self, name: &str, x: &Tensor, layout: &str) -> Result<Tensor> {
        let (rank, rest) = if self.is_1d { (3, "L") } else { (4, "HW") };
        ensure!(
            x.rank() == rank,
            MISMATCH,
            "{name} has shape {}, but must have {rank} axes ({layout}{rest})",
            List(&x.shape)
        );
        Ok(if self.is_1d { x.unsqueezed(2) } else { x.clone() })
    }

    /// Undoes [`Self::planes`], for a shape or for strides.
    #[inline(never)]
    pub fn as_given(&self, of_planes: &[usize]) -> Dims {
        let mut own = dims(of_planes);
        if self.is_1d {
            own.remove(2);
        }
        own
    }

    /// Those of some values for y and x that the caller gave.
    pub fn given<'a, T>(&self, values: &'a [T]) -> List<'a, T> {
        List(&values[if self.is_1d { values.len() / 2 } else { 0 }..])
    }

    /// The margins before and after, for y and x.
    pub fn margins(&self) -> [[usize; 2]; 2] {
        bytemuck::cast(self.padding.map(|amount| amount as usize))
    }

    /// Checks the numbers, and gives a window of `size` whose image and output are yet to be set.
    pub fn check(&self, name: &str, size: [usize; 2]) -> Result<Window> {
        let mut window =
            Window { image: [0; 2], size, strides: [0; 2], dilations: [0; 2], before: [0; 2], output: [0; 2] };
        let extents = self.given(&size);
        ensure!(!size.contains(&0), INVALID, "{name} is {extents} in its last axes, which is empty");
        ensure!(size[0] <= MAX_ELEMENTS / size[1], TOO_LARGE, "{name} of {extents} has too many elements");
        for axis in 0..2 {
            window.strides[axis] = count_of("strides", self.strides[axis], 1)?;
            window.dilations[axis] = count_of("dilations", self.dilations[axis], 1)?;
            window.before[axis] = count_of("padding", self.padding[2 * axis], 0)?;
            count_of("padding", self.padding[2 * axis + 1], 0)?;
        }
        Ok(window)
    }

    /// A window of `size` over `x`, which has four axes. If it `rounds_up`, its last place may overhang the padding,
    /// but does not start there.
    pub fn window(&self, name: &str, x: &Tensor, size: [usize; 2], rounds_up: bool) -> Result<Window> {
        let mut window = Window { image: [x.shape[2], x.shape[3]], ..self.check(name, size)? };
        let padding = self.given(&self.padding);
        for (axis, [before, after]) in self.margins().into_iter().enumerate() {
            let (stride, image_end) = (window.strides[axis] as u64, window.image[axis] as u64 + before as u64);
            let (padded, span) = (image_end + after as u64, window.span(axis));
            ensure!(padded <= MAX_ELEMENTS as u64, TOO_LARGE, "padding {padding} makes an extent of {padded}");
            let room = if rounds_up { padded + stride - 1 } else { padded };
            ensure!(
                span <= room,
                MISMATCH,
                "{name} of {} with dilations {} does not fit x of shape {} with padding {padding}",
                self.given(&size),
                self.given(&self.dilations),
                List(&self.as_given(&x.shape))
            );
            let last = (room - span) / stride;
            window.output[axis] = (last + u64::from(!rounds_up || last * stride < image_end)) as usize;
        }
        Ok(window)
    }
}
