//! The dispatch of an exact 8-bit product.

use webgemm_abi::kernels::RequantizeMode;
use webgemm_abi::kernels::variants::{DotTile, INTEGER_TILES};

use super::piece::{Blocking, Piece};
use crate::gpu::plan::abilities::Abilities;
use crate::gpu::plan::arguments::{self, IntegerProduct, View};
use crate::gpu::plan::heuristics::product::{MIN_INTEGER_FILL, MODEST_INTEGER_TILE};
use crate::gpu::plan::planner::Planner;
use crate::op::{IntegerEpilogue, Output, Requantize, Tanh};
use crate::tuning::Class;

pub fn integer_variants(abilities: &Abilities) -> impl Iterator<Item = &'static DotTile> {
    INTEGER_TILES.iter().filter(|tile| abilities.packed_dot || !tile.packed_dot)
}

pub fn plan(planner: &mut Planner, piece: &Piece, epilogue: &IntegerEpilogue, out: &Output) {
    let tile = choose_tile(planner, piece);
    let (a, blocking) = (&piece.op.a, blocking(piece, tile));
    let (&step, outer) = a.strides.split_last().expect("a matrix");
    let a_in_quads = step == 1 && outer.iter().chain([&a.offset, &piece.op.k]).all(|bytes| bytes % 16 == 0);
    for slice in piece.slices(planner, blocking) {
        let args = IntegerProduct {
            product: piece.arguments(piece.rhs(), blocking, &piece.part, slice),
            batch: piece.batch(),
            a_zero: piece.view_of(&epilogue.a_zero),
            b_zero: piece.view_of(&epilogue.b_zero),
            bias: piece.view_of(&epilogue.bias),
            requantize: describe_requantize(piece, epilogue, out),
            a_in_quads,
        };
        planner.dispatch(tile.name, &args, out.value, args.product.slice.workgroups());
    }
}

/// The kernel never splits K.
fn blocking(piece: &Piece, tile: &DotTile) -> Blocking {
    Blocking { rows: tile.size, columns: tile.size, k: piece.op.k.max(1) }
}

/// The tuned tile, or else the fastest of those that fill the GPU.
fn choose_tile(planner: &Planner, piece: &Piece) -> &'static DotTile {
    let abilities = planner.abilities;
    let tuned = Class::of_integer(piece.op).and_then(|class| planner.choices.get(class));
    let (profile, least_tiles) = (abilities.profile, MIN_INTEGER_FILL * abilities.profile.cores as f32);
    let fills = |tile: &&DotTile| {
        tile.size == MODEST_INTEGER_TILE
            || profile.has_large_tiles && piece.tiles(blocking(piece, tile)) as f32 >= least_tiles
    };
    let tile = tuned.and_then(|index| integer_variants(abilities).nth(index));
    tile.or_else(|| integer_variants(abilities).filter(fills).last()).expect("the first needs no feature")
}

fn describe_tanh(stage: Option<Tanh>) -> arguments::Tanh {
    let Tanh { zero_point, amplitude, inverse, input_shift, multiplier, output_shift } = stage.unwrap_or_default();
    let [inverse, multiplier] = [inverse, multiplier].map(i32::cast_unsigned);
    arguments::Tanh { is_used: stage.is_some(), zero_point, amplitude, inverse, input_shift, multiplier, output_shift }
}

fn describe_requantize(piece: &Piece, epilogue: &IntegerEpilogue, out: &Output) -> arguments::Requantize {
    let [least, greatest] = epilogue.clamp;
    let unscaled = arguments::Requantize {
        mode: RequantizeMode::None,
        batch: piece.batch(),
        multiplier: View::unused(),
        exponent_or_offset: View::unused(),
        zero_point: 0,
        shift: 0,
        tanh: describe_tanh(epilogue.tanh),
        is_float_result: out.dtype.is_float(),
        least,
        greatest,
    };
    match &epilogue.requantize {
        Requantize::None => unscaled,
        Requantize::FixedPoint { multiplier, exponent, zero_point } => arguments::Requantize {
            mode: RequantizeMode::FixedPoint,
            multiplier: piece.view_of(multiplier),
            exponent_or_offset: piece.view_of(exponent),
            zero_point: *zero_point,
            ..unscaled
        },
        Requantize::Integer { offset, multiplier, shift } => arguments::Requantize {
            mode: RequantizeMode::Integer,
            multiplier: piece.view_of(multiplier),
            exponent_or_offset: piece.view_of(offset),
            shift: *shift,
            ..unscaled
        },
        Requantize::Float { scale, zero_point } => arguments::Requantize {
            mode: RequantizeMode::Float,
            multiplier: piece.view_of(scale),
            zero_point: *zero_point,
            ..unscaled
        },
    }
}
