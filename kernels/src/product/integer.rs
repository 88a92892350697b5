//! What the kernels of the exact 8-bit product share. They multiply signed bytes, and take the sums of the rows of A
//! and the columns of B, so zero points stay out of their loops.

use cubecl::prelude::*;
use webgemm_abi::codes::{DType, ZeroMode};
use webgemm_abi::kernels::RhsKind;

use super::dots::ONES;
use super::rhs::in_panels;
use super::work::{Work, store_columns};
use crate::arguments::{IntegerProduct, Product, View};
use crate::lanes::{F4, I4, U4, below, bits, floats, pack_bytes, push, ramp};

/// What is taken from each element of an operand, and from its zero point, to make it a signed byte.
#[cube]
fn signing_offset(view: View) -> U4 {
    U4::new(select(view.dtype().is(DType::U8), 128u32, 0u32))
}

/// Sixteen bytes of a row of A from `first_k` on, and zeros beyond K. They are signed, unless A is read in quads: that
/// load is left in flight.
#[cube]
pub fn fetch_a(args: IntegerProduct, start: u32, first_k: u32) -> U4 {
    let a = args.product().a();
    let mut words = U4::new(0);
    if args.a_in_quads() {
        words = a.buffer().quad((start + first_k) / 16);
    } else {
        #[unroll]
        for word in 0..4u32 {
            let k = first_k + 4 * word;
            let bytes = a.read(ramp(start + k * a.step(), a.step())) - signing_offset(a);
            words = push(words, pack_bytes(select_many(below(ramp(k, 1), args.product().k()), bytes, U4::new(0))));
        }
    }
    words
}

/// The signed bytes of what `fetch_a` gave for a `first_k` within K.
#[cube]
pub fn signed_a(args: IntegerProduct, words: U4) -> U4 {
    select(args.a_in_quads(), words ^ (signing_offset(args.product().a()) * U4::new(ONES)), words)
}

/// Four signed bytes of each of four columns of B from `first_k` on, and zeros beyond K.
#[cube]
pub fn fetch_b(product: Product, start: u32, first_k: u32, column: u32) -> U4 {
    let b = product.b().view();
    let mut words = U4::new(0);
    if product.b().kind().is(RhsKind::EightBitWeights) {
        // Weights are stored as such words already.
        words = b.buffer().quad(in_panels(first_k / 4, column, product.b().panel_step()) / 4);
    } else {
        for e in 0..(product.k() - first_k).min(4u32) {
            let at = start + (first_k + e) * b.row_step() + column * b.step();
            words |= ((b.read(ramp(at, b.step())) - signing_offset(b)) & U4::new(0xff)) << U4::new(8 * e);
        }
    }
    words
}

/// The sums over K of signed bytes, for four columns of a row of the result.
#[derive(CubeType)]
pub struct ByteSums {
    pub products: U4,
    pub row: u32,
    pub columns: U4,
}

/// Takes the zero points into account, and stores the results, which start inside the result.
#[cube]
pub fn store_results(args: IntegerProduct, work: Work, row: u32, column: u32, sums: ByteSums, out: &mut [u32]) {
    let (product, requantize) = (args.product(), args.requantize());
    let at = args.batch().in_plane(args.batch().locate(work.plane), row, column);
    let (a_zero, b_zero) = zero_points(args, at, column);
    // Σ(a - a_zero)(b - b_zero) = Σab - b_zero Σa - a_zero (Σb - K b_zero)
    let exact = sums.products - b_zero * U4::new(sums.row) - a_zero * (sums.columns - b_zero * U4::new(product.k()));
    let biased = exact + args.bias().read(args.bias().along_row(at));
    let value = requantize.apply(requantize.batch().locate(work.plane), row, column, biased);
    store_columns::<u32>(product.result(), out, work.output_plane, row, column, value);
}

/// The zero points of A and B, as signed bytes, for four columns. Weights bring their own.
#[cube]
fn zero_points(args: IntegerProduct, at: U4, column: u32) -> (U4, U4) {
    let (a, b) = (args.product().a(), args.product().b());
    let a_zero = args.a_zero().read(args.a_zero().along_row(at)) - signing_offset(a);
    let mut b_zero = args.b_zero().read(args.b_zero().along_row(at)) - signing_offset(b.view());
    if b.kind().is(RhsKind::EightBitWeights) {
        let tables = b.tables();
        let entry = tables.zeros() + in_panels(0, column, tables.panel_step());
        let from_table = floats(b.view().buffer().quad(entry / 4));
        let zeros = select(tables.zero_mode().is(ZeroMode::ZeroPoints), from_table, F4::new(tables.shared_zero()));
        b_zero = bits::<i32>(I4::cast_from(zeros));
    }
    (a_zero, b_zero)
}
