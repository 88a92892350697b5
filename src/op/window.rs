//! Windows that slide over images.

use super::operand::Operand;
use crate::codes::Function;

/// A window that slides over an image. Each pair is for y, then x.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub image: [usize; 2],
    pub size: [usize; 2],
    pub strides: [usize; 2],
    pub dilations: [usize; 2],
    /// The padding before the first row and column.
    pub before: [usize; 2],
    pub output: [usize; 2],
}

impl Window {
    pub fn taps(&self) -> usize {
        self.size[0] * self.size[1]
    }

    /// The pixels from its first tap to its last, along an axis.
    pub fn span(&self, axis: usize) -> u64 {
        (self.size[axis] as u64 - 1) * self.dilations[axis] as u64 + 1
    }
}

/// A window over each plane of some images by itself.
#[derive(Clone, Debug)]
pub struct Depthwise {
    /// The images, their channels, and the output channels that each of those gives.
    pub planes: [usize; 3],
    /// Strides for the planes, y and x.
    pub x: Operand,
    pub window: Window,
    pub kind: DepthwiseKind,
}

#[derive(Clone, Debug)]
pub enum DepthwiseKind {
    Convolution {
        /// Strides for the planes and the taps.
        filter: Operand,
        /// Strides for the planes, and a last one of 0.
        bias: Operand,
        activation: Function,
    },
    MaxPool,
}
