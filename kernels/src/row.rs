//! What softmax and the norms share: a team takes a row, and each member every so many quads of it.

use cubecl::prelude::*;

use crate::arguments::Rows;
use crate::grid::workgroup;
use crate::lanes::{F4, U4, below, bits, floats, ramp, store};
use crate::team::Exchange;

/// One unit's share of a row.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Row {
    rows: Rows,
    index: u32,
    /// Where the views have the row's first element.
    pub starts: U4,
    /// It is 0 beyond the last row, where units have no work but must still reach every barrier.
    pub length: u32,
    /// The unit's first column, and the distance to its next.
    pub first: u32,
    pub stride: u32,
}

#[cube]
impl Row {
    pub fn of_unit(rows: Rows, unit: u32) -> Row {
        let team = rows.team();
        let index = team.number(workgroup(), unit);
        Row {
            rows,
            index,
            starts: rows.axes().locate(index),
            length: select(index < rows.count(), rows.length(), 0u32),
            first: team.member(unit) * 4,
            stride: team.size() * 4,
        }
    }

    /// Where the views have the element at `column`.
    pub fn at(self, column: u32) -> U4 {
        self.starts + self.rows.axes().steps() * U4::new(column)
    }

    /// The quad at `column`, with `padding` in the lanes beyond the row's end.
    pub fn pad(self, column: u32, values: F4, padding: F4) -> F4 {
        select_many(below(ramp(column, 1), self.length), values, padding)
    }

    pub fn store(self, out: &mut [u32], column: u32, values: F4) {
        store(out, self.index * self.length + column, 1, self.length - column, bits::<f32>(values));
    }

    /// The team's greatest value or its sum, lane by lane. Every member gets it.
    pub fn combine(self, own: F4, exchange: &mut Exchange, #[comptime] finds_max: bool) -> F4 {
        let mut value = own;
        for round in 0..self.rows.team().size_shift() {
            let other = floats(exchange.swap(bits::<f32>(value), 1 << round));
            if finds_max {
                value = value.max(other);
            } else {
                value += other;
            }
        }
        value
    }
}
