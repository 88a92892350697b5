//! The exact 8-bit product. Shared memory holds words of four signed bytes along K, and the sums of rows and columns
//! are taken as those are staged, so zero points stay out of the inner loop.

use cubecl::prelude::*;
use webgemm_abi::codes::{DType, ZeroMode};
use webgemm_abi::kernels::RhsKind;
use webgemm_abi::kernels::variants::IntegerTile;

use super::rhs::in_panels;
use super::sums::shift_down;
use super::work::{Work, store_columns};
use crate::arguments::{IntegerProduct, Product, View};
use crate::grid::workgroup;
use crate::lanes::{F4, I4, U4, below, bits, floats, four, ints, pack_bytes, push, ramp};

/// A dot product with this sums the bytes of a word.
const ONES: u32 = 0x0101_0101;

#[cube]
pub fn integer(args: IntegerProduct, out: &mut [u32], #[comptime] tile: IntegerTile) {
    let product = args.product();
    if workgroup() >= product.workgroups() {
        terminate!();
    }
    let (side, size) = (comptime!(tile.side as u32), comptime!(tile.size() as u32));
    let quads_in_row = comptime!(tile.side as u32 / 4);
    // Each unit stages one quad of each operand: 16 bytes of a row of A, and 4 bytes of four columns of B.
    let mut a_slab = Shared::<[U4]>::new_slice(comptime!(tile.side * tile.side));
    let mut b_slab = Shared::<[U4]>::new_slice(comptime!(tile.side * tile.side));
    let (unit, work) = (UNIT_POS_X, Work::of_workgroup(product));
    let (y, x) = (unit / side, unit % side);
    let (a_row, a_quad) = (unit / quads_in_row, unit % quads_in_row);
    let (first_row, column) = (work.row_tile * size, (work.column_tile * side + x) * 4);
    let (a, b, starts) = (product.a(), product.b().view(), product.batch().locate(work.plane));
    let a_start = a.pick(starts) + (first_row + a_row) * a.row_step();
    let b_start = b.pick(starts) + column * b.step();

    let mut sums = Array::<I4>::new(4usize);
    #[unroll]
    for i in 0..4usize {
        sums[i] = I4::new(0);
    }
    let mut row_sums = I4::new(0);
    let mut column_sums = I4::new(0);
    for first_k in range_stepped(0u32, product.k(), size) {
        let (a_words, b_words) = load_words(product, a_start, first_k + 16 * a_quad, b_start, first_k + 4 * y, column);
        row_sums += dots(ONES, a_words, comptime!(tile.packed_dot));
        column_sums += dots(ONES, b_words, comptime!(tile.packed_dot));
        a_slab[unit as usize] = a_words;
        b_slab[unit as usize] = b_words;
        sync_cube();
        multiply(&a_slab, &b_slab, y, x, &mut sums, tile);
        sync_cube();
    }

    // Each unit has summed only the bytes that it staged, so the slabs now carry those sums to the others.
    a_slab[unit as usize] = bits::<i32>(row_sums);
    b_slab[unit as usize] = bits::<i32>(column_sums);
    sync_cube();
    let mut column_sum = U4::new(0);
    for other_y in 0..side {
        column_sum += b_slab[(other_y * side + x) as usize];
    }
    let zero_starts = args.batch().locate(work.plane);
    let requantize_starts = args.requantize().batch().locate(work.plane);
    for i in 0..4u32 {
        let row = first_row + y + i * side;
        if product.result().contains(row, column) {
            let mut row_sum = 0u32;
            for quad in 0..quads_in_row {
                row_sum += a_slab[((y + i * side) * quads_in_row + quad) as usize].vector_sum();
            }
            let at = args.batch().in_plane(zero_starts, row, column);
            let (a_zero, b_zero) = zero_points(args, at, column);
            // Σ(a - a_zero)(b - b_zero) = Σab - b_zero Σa - a_zero (Σb - K b_zero)
            let exact = bits::<i32>(sums[0])
                - b_zero * U4::new(row_sum)
                - a_zero * (column_sum - b_zero * U4::new(product.k()));
            let biased = exact + args.bias().read(args.bias().along_row(at));
            let value = args.requantize().apply(requantize_starts, row, column, biased);
            store_columns::<u32>(product.result(), out, work.output_plane, row, column, value);
        }
        shift_down::<I4>(&mut sums, 4usize);
    }
}

/// What is taken from each element of an operand, and from its zero point, to make it a signed byte.
#[cube]
fn signing_offset(view: View) -> U4 {
    U4::new(select(view.dtype().is(DType::U8), 128u32, 0u32))
}

/// Sixteen bytes of a row of A from `a_k` on, and four bytes of four columns of B from `b_k` on. Beyond K they are 0.
#[cube]
fn load_words(product: Product, a_start: u32, a_k: u32, b_start: u32, b_k: u32, column: u32) -> (U4, U4) {
    let (a, b, end_k) = (product.a(), product.b().view(), product.k());
    let has_weights = product.b().kind().is(RhsKind::EightBitWeights);
    let mut a_words = U4::new(0);
    let mut b_words = U4::new(0);
    for e in 0..4u32 {
        let k = a_k + 4 * e;
        let bytes = a.read(ramp(a_start + k * a.step(), a.step())) - signing_offset(a);
        a_words = push(a_words, pack_bytes(select_many(below(ramp(k, 1), end_k), bytes, U4::new(0))));
        if !has_weights && b_k + e < end_k {
            let bytes = b.read(ramp(b_start + (b_k + e) * b.row_step(), b.step())) - signing_offset(b);
            b_words |= (bytes & U4::new(0xff)) << U4::new(8 * e);
        }
    }
    // Weights are stored as such words already.
    if has_weights && b_k < end_k {
        b_words = b.buffer().quad(in_panels(b_k / 4, column, product.b().panel_step()) / 4);
    }
    (a_words, b_words)
}

/// Adds the product of the slabs to the block of the unit at `y` and `x`.
#[cube]
fn multiply(
    a_slab: &Shared<[U4]>,
    b_slab: &Shared<[U4]>,
    y: u32,
    x: u32,
    sums: &mut Array<I4>,
    #[comptime] tile: IntegerTile,
) {
    let side = comptime!(tile.side as u32);
    for q in 0..comptime!(side / 4) {
        #[unroll]
        for e in 0..4usize {
            let right = b_slab[((4 * q + comptime!(e as u32)) * side + x) as usize];
            #[unroll]
            for i in 0..4usize {
                let left = a_slab[((y + comptime!(i as u32 * side)) * comptime!(side / 4) + q) as usize];
                sums[i] += dots(left.extract(e), right, comptime!(tile.packed_dot));
            }
        }
    }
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

/// CubeCL cannot emit `dot4I8Packed`. The step after emission puts it in the place of this placeholder.
#[cube]
fn dot(a: u32, b: u32) -> i32 {
    i32::reinterpret((a ^ b).reverse_bits())
}

/// The dot product of the signed bytes of `a` with those of each lane of `b`.
#[cube]
fn dots(a: u32, b: U4, #[comptime] packed_dot: bool) -> I4 {
    let mut sums = I4::new(0);
    if comptime!(packed_dot) {
        sums = four::<i32>(
            dot(a, b.extract(0usize)),
            dot(a, b.extract(1usize)),
            dot(a, b.extract(2usize)),
            dot(a, b.extract(3usize)),
        );
    } else {
        #[unroll]
        for byte in 0..4u32 {
            let shift = comptime!(24 - 8 * byte);
            sums += I4::new(i32::reinterpret(a << shift) >> 24) * (ints(b << U4::new(shift)) >> I4::new(24));
        }
    }
    sums
}
