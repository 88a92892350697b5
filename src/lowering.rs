//! The choices of form that both back ends share. They are made before planning, since they decide an `Op`'s kind or
//! the layout of its result.

use crate::codes::LONGEST_SUM;

/// The kernels for few rows are the fast ones, so a product with few columns is computed as its transpose.
pub fn is_better_transposed([m, n]: [usize; 2], k: usize, few_columns: usize) -> bool {
    n == 1 || (2..=few_columns).contains(&n) && m >= 4 * n && k >= 64
}

/// Whether an f16 operand, each of whose `count` elements a product multiplies `uses` times, is better widened once
/// than by each tile that reads it.
pub fn is_widened_beforehand(count: usize, uses: usize) -> bool {
    /// With this many, several tiles read each element.
    const MANY_USES: usize = 384;
    /// It keeps the copy within 64 MiB.
    const MAX_COUNT: usize = 1 << 24;
    uses >= MANY_USES && count <= MAX_COUNT
}

/// Whether a convolution is done a plane at a time, and not as a product, whose tiles so few filters would not fill.
pub fn is_depthwise(inputs_per_group: usize, outputs_per_group: usize, taps: usize) -> bool {
    inputs_per_group == 1 && outputs_per_group < 8 && taps <= LONGEST_SUM
}

/// Whether Winograd's transforms take less time than the multiplications that they spare. `spared` counts those of one
/// output and one input channel, in quarters.
pub fn is_worth_transforming([outputs, inputs]: [usize; 2], spared: usize) -> bool {
    /// The transforms of an input and of an output take about as long as this many multiply-adds. A 3 × 3 filter breaks
    /// even at 32 channels, and one of 7 along a signal at about 48.
    const TRANSFORM_COST: u64 = 80;
    let (outputs, inputs) = (outputs as u64, inputs as u64);
    (outputs * inputs).saturating_mul(spared as u64) / 4 > TRANSFORM_COST * (outputs + inputs)
}

/// Rows of a softmax or a norm that are up to this long can be transposed within the cache.
pub const SHORT_NORMALIZED_ROW: usize = 64;

/// Whether softmax or a norm is better done as reductions and elementwise passes than a row at a time. Those share out a
/// long row, and read memory in order whichever axis the rows run along. `rows_to_fill` keep the device busy.
pub fn is_normalized_in_passes([rows, length]: [usize; 2], is_strided: bool, rows_to_fill: usize) -> bool {
    /// A row that is worth sharing among idle cores, and one that would hold any core for too long.
    const LONG: usize = 1 << 18;
    const VERY_LONG: usize = 1 << 22;
    /// With fewer elements, issuing the passes would take longer than they save.
    const MANY: usize = 1 << 15;
    let is_shared = length >= VERY_LONG || length >= LONG && rows < rows_to_fill;
    is_shared || is_strided && length > SHORT_NORMALIZED_ROW && rows * length >= MANY
}

/// Whether `concat` is better done on the transposes of its inputs. Filling a thin part of each row moves whole lines
/// of memory, so with many such parts it would move the result many times over.
pub fn is_joined_transposed(parts: usize, rows: usize, row_length: usize) -> bool {
    /// With fewer or wider parts, transposing twice takes longer.
    const MANY: usize = 4;
    const WIDE: usize = 3;
    /// A smaller result stays in a cache.
    const LARGE: usize = 1 << 20;
    parts >= MANY && row_length / parts < WIDE && rows.saturating_mul(row_length) >= LARGE
}
