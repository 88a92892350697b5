//! What happens to float sums on their way to the result.

use cubecl::prelude::*;
use webgemm_abi::codes::MAX_EPILOGUE_TERMS;
use webgemm_abi::kernels::TermKind;

use super::work::store_columns;
use crate::arguments::{AddSplits, Epilogue, EpilogueExpand};
use crate::functions::activate;
use crate::grid::global_unit;
use crate::lanes::{F4, U4, floats};

#[cube]
impl Epilogue {
    /// The results of four columns' sums. The terms have their plane at `starts`.
    pub fn apply(self, starts: U4, row: u32, column: u32, sums: F4) -> U4 {
        let at = self.batch().in_plane(starts, row, column);
        let mut value = sums * F4::new(self.alpha());
        #[unroll]
        for index in 0..MAX_EPILOGUE_TERMS {
            let term = self.terms().at(index);
            if !term.kind().is(TermKind::Unused) {
                let operand = term.view().read_floats(term.view().along_row(at));
                value =
                    select(term.kind().is(TermKind::Add), value + operand * F4::new(term.factor()), value * operand);
            }
        }
        activate(value, self.activation())
    }
}

/// The second pass of a split product. It adds the splits in order, so the result is the same each time.
#[cube]
pub fn add_splits(args: AddSplits, out: &mut [u32]) {
    let (unit, units) = (global_unit(), args.units());
    if unit < units {
        let mut sums = F4::new(0.0f32);
        for split in 0..args.splits() {
            sums += floats(args.partials().quad(split * units + unit));
        }
        let (result, epilogue) = (args.result(), args.epilogue());
        let (quads, rows) = ((result.part().columns() + 3) / 4, result.rows());
        let (plane, row, column) = (unit / quads / rows, unit / quads % rows, unit % quads * 4);
        let value = epilogue.apply(epilogue.batch().locate(plane), row, column, sums);
        store_columns::<u32>(result, out, plane, row, column, value);
    }
}
