//! Cumulative sums. A long row is cut into spans, each of which starts from the sum of those before it.

use super::arguments::axis_of;
use super::rows::Rows;
use crate::codes::{DType, SCAN_SPAN};
use crate::engine::Engine;
use crate::error::Result;
use crate::layout::dims;
use crate::op::{Op, Scan, ScanOutput};
use crate::tensor::Tensor;

pub fn cumsum(engine: &mut Engine, x: &Tensor, axis: i64, exclusive: bool, reverse: bool) -> Result<Tensor> {
    let rows = Rows::new(&x.shape, &[axis_of(axis, &x.shape)?]);
    let dtype = if x.dtype.is_float() { x.dtype } else { x.dtype.wide() };
    engine.check_size(&x.shape, dtype)?;
    let mut input = [rows.operand(engine, x)?];
    let output = if exclusive { ScanOutput::Exclusive } else { ScanOutput::Inclusive };
    let scan = Scan { shape: rows.fold(&mut input), x: input[0], output, reverse, carried: None };
    let result = run(engine, scan, &rows.shape, dtype)?;
    Ok(rows.restore(&result))
}

fn run(engine: &mut Engine, mut scan: Scan, shape: &[usize], dtype: DType) -> Result<Tensor> {
    if scan.length() > SCAN_SPAN {
        let (spans, wide) = (dims(&[scan.rows(), scan.spans()]), dtype.wide());
        let totals = engine.run(Op::Scan(Scan { output: ScanOutput::Totals, ..scan }), &spans, wide)?;
        let of_totals = Scan { shape: spans, x: totals.operand(), output: ScanOutput::Exclusive, ..scan };
        scan.carried = Some(run(engine, of_totals, &spans, wide)?.operand());
    }
    engine.run(Op::Scan(scan), shape, dtype)
}
