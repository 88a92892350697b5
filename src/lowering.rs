//! The choices of form that both back ends share. They are made before planning, since they decide an `Op`'s kind or
//! the layout of its result.

use crate::codes::LONGEST_SUM;

/// The kernels for few rows are the fast ones, so a product with few columns is computed as its transpose.
pub fn is_better_transposed([m, n]: [usize; 2], k: usize) -> bool {
    const FEW_COLUMNS: usize = 8;
    n == 1 || (2..=FEW_COLUMNS).contains(&n) && m >= 4 * n && k >= 64
}

/// Whether a convolution is done a plane at a time, and not as a product, whose tiles so few filters would not fill.
pub fn is_depthwise(inputs_per_group: usize, outputs_per_group: usize, taps: usize) -> bool {
    inputs_per_group == 1 && outputs_per_group < 8 && taps <= LONGEST_SUM
}

/// Whether softmax or a norm is better done as reductions and elementwise passes than a row at a time. Those share out a
/// very long row, and read memory in order whichever axis the rows run along. `count` is all the elements.
pub fn is_normalized_in_passes(count: usize, length: usize, is_strided: bool) -> bool {
    /// One task or workgroup would take a millisecond over it.
    const VERY_LONG: usize = 1 << 18;
    /// Strided rows up to this long are transposed within the cache.
    const SHORT: usize = 64;
    /// With fewer elements, issuing the passes would take longer than they save.
    const MANY: usize = 1 << 15;
    length >= VERY_LONG || is_strided && length > SHORT && count >= MANY
}
