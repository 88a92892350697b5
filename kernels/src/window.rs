//! Windows that slide over images.

use cubecl::prelude::*;

use crate::arguments::{WindowAxis, WindowAxisExpand};
use crate::lanes::U4;

#[cube]
impl WindowAxis {
    /// The pixels that a tap of some outputs falls on. Those in the padding lie beyond the image, since the subtraction
    /// wraps.
    pub fn pixels(self, outputs: U4, tap: u32) -> U4 {
        let shift = tap * self.dilation() - self.padding();
        outputs * U4::new(self.stride()) + U4::new(shift)
    }
}
