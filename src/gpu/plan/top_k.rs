//! The plan for top-k. Each pass leaves every row as fewer sorted runs, until one is left.

use webgemm_abi::kernels::{SORT_SIZE, shader};

use super::arguments::{Axes, Buffer, KeptEntries, Merge, SharedLength, Sort, View};
use super::heuristics::top_k::{MAX_K_TO_SORT_AGAIN, SHORT_RUN};
use super::planner::Planner;
use crate::op::{Operand, Output, Source, TopK, Value};

/// What a pass leaves of each row: `count` sorted runs of `length` entries.
struct Runs {
    value: Value,
    count: usize,
    length: usize,
}

impl Runs {
    fn kept(&self) -> KeptEntries {
        KeptEntries { count: self.length, with_keys: self.count > 1 }
    }
}

struct Passes<'a> {
    op: &'a TopK,
    out: Value,
    outer: &'a [usize],
    rows: usize,
}

pub fn plan(planner: &mut Planner, op: &TopK, out: &Output) {
    let (&length, outer) = op.shape.split_last().expect("an axis");
    let passes = Passes { op, out: out.value, outer, rows: outer.iter().product() };
    let mut runs = passes.sort(planner, None, length);
    while runs.count > 1 {
        runs = if op.k <= MAX_K_TO_SORT_AGAIN {
            passes.sort(planner, Some(runs.value), runs.count * runs.length)
        } else {
            passes.merge(planner, &runs)
        };
    }
}

impl Passes<'_> {
    /// Room for the best of each of `count` runs of `length` entries. A lone run is the result.
    fn allocate(&self, planner: &mut Planner, count: usize, length: usize) -> Runs {
        let length = length.min(self.op.k);
        let value =
            if count > 1 { planner.temporary((self.rows * count).saturating_mul(2 * length)) } else { self.out };
        Runs { value, count, length }
    }

    /// Sorts rows of `length`, which are `entries` or else the elements themselves.
    fn sort(&self, planner: &mut Planner, entries: Option<Value>, length: usize) -> Runs {
        let run_length = length.next_power_of_two().clamp(2, SORT_SIZE);
        let sorted = self.allocate(planner, length.div_ceil(run_length), run_length);
        let x = entries.map_or(self.op.x, |value| Operand { source: Source::Value(value), ..Operand::default() });
        let workgroups = self.rows * sorted.count;
        let args = Sort {
            rows: Axes::of(self.outer),
            x: View::singly(&x),
            reads_entries: entries.is_some(),
            domain: self.op.x.dtype.wide(),
            wants_least: !self.op.largest,
            length,
            run_length,
            capacity: SharedLength(if run_length <= SHORT_RUN { SHORT_RUN } else { SORT_SIZE }),
            runs: sorted.count,
            kept: sorted.kept(),
            workgroups,
        };
        planner.dispatch(shader::SORT, &args, sorted.value, workgroups);
        sorted
    }

    fn merge(&self, planner: &mut Planner, runs: &Runs) -> Runs {
        let merged = self.allocate(planner, runs.count.div_ceil(2), 2 * runs.length);
        let units = (self.rows * merged.count).saturating_mul(2 * runs.length);
        let entries = Buffer(Some(runs.value));
        let args = Merge { entries, run_length: runs.length, runs: runs.count, kept: merged.kept(), units };
        planner.dispatch_units(shader::MERGE, &args, merged.value, units);
        merged
    }
}
