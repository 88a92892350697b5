//! The dispatch of an exact 8-bit product.

use webgemm_abi::kernels::variants::{DotGemv, DotTile, INTEGER_GEMVS, INTEGER_TILES};
use webgemm_abi::kernels::{RequantizeMode, UNITS};

use super::piece::{Blocking, Piece};
use crate::gpu::plan::abilities::Abilities;
use crate::gpu::plan::arguments::{self, IntegerGemv, IntegerProduct, Team, View};
use crate::gpu::plan::heuristics::product::{
    MAX_BYTE_GEMV_ROWS, MAX_INTEGER_GEMV_ROWS, MIN_INTEGER_FILL, MODEST_INTEGER_TILE,
};
use crate::gpu::plan::planner::Planner;
use crate::gpu::plan::profile::Profile;
use crate::op::{IntegerEpilogue, Output, Requantize, Tanh};
use crate::tuning::Class;

#[derive(Clone, Copy)]
pub enum IntegerKernel {
    Tiled(&'static DotTile),
    Gemv(&'static DotGemv),
}

impl IntegerKernel {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tiled(tile) => tile.name,
            Self::Gemv(gemv) => gemv.name,
        }
    }

    /// None splits K among workgroups.
    fn blocking(self, piece: &Piece, profile: &Profile) -> Blocking {
        let k = piece.op.k.max(1);
        match self {
            Self::Tiled(tile) => Blocking { rows: tile.size, columns: tile.size, k },
            Self::Gemv(_) => Blocking { rows: 1, columns: 4 * UNITS / piece.byte_gemv_team(k, profile), k },
        }
    }
}

/// Of each kind, the later are the faster.
pub fn integer_variants(abilities: &Abilities) -> impl Iterator<Item = IntegerKernel> {
    let tiles = INTEGER_TILES.iter().filter(|tile| abilities.packed_dot || !tile.packed_dot);
    let gemvs = INTEGER_GEMVS.iter().filter(|gemv| abilities.packed_dot || !gemv.packed_dot);
    tiles.map(IntegerKernel::Tiled).chain(gemvs.map(IntegerKernel::Gemv))
}

pub fn plan(planner: &mut Planner, piece: &Piece, epilogue: &IntegerEpilogue, out: &Output) {
    let kernel = choose(planner, piece);
    let (a, blocking) = (&piece.op.a, kernel.blocking(piece, planner.abilities.profile));
    let (&step, outer) = a.strides.split_last().expect("a matrix");
    let a_in_quads = step == 1 && outer.iter().chain([&a.offset, &piece.op.k]).all(|bytes| bytes % 16 == 0);
    for slice in piece.slices(planner, blocking) {
        let workgroups = slice.tiles();
        let integer = IntegerProduct {
            product: piece.arguments(piece.rhs(), blocking, piece.result(&piece.part, out.dtype), slice),
            batch: piece.batch(),
            a_zero: piece.view_of(&epilogue.a_zero),
            b_zero: piece.view_of(&epilogue.b_zero),
            bias: piece.view_of(&epilogue.bias),
            requantize: describe_requantize(piece, epilogue, out),
            a_in_quads,
        };
        match kernel {
            IntegerKernel::Tiled(tile) => planner.dispatch(tile.name, &integer, out.value, workgroups),
            IntegerKernel::Gemv(gemv) => {
                let across = blocking.columns / 4;
                let args = IntegerGemv { integer, team: Team::new(UNITS / across, across) };
                planner.dispatch(gemv.name, &args, out.value, workgroups);
            }
        }
    }
}

/// The tuned kernel, or else the last that suits.
fn choose(planner: &Planner, piece: &Piece) -> IntegerKernel {
    let abilities = planner.abilities;
    let tuned = planner.choices.get(Class::of_exact(piece.op));
    let tuned = tuned.and_then(|index| integer_variants(abilities).nth(index));
    let suitable = || integer_variants(abilities).filter(|&kernel| suits(kernel, piece, abilities.profile)).last();
    tuned.or_else(suitable).expect("the first needs no feature")
}

fn suits(kernel: IntegerKernel, piece: &Piece, profile: &Profile) -> bool {
    let fills = |size: usize| {
        piece.tiles(Blocking { rows: size, columns: size, k: piece.op.k }) as f32
            >= MIN_INTEGER_FILL * profile.cores as f32
    };
    match kernel {
        IntegerKernel::Tiled(tile) => tile.size == MODEST_INTEGER_TILE || profile.has_large_tiles && fills(tile.size),
        // Modest tiles that only just fill the GPU wait for memory.
        IntegerKernel::Gemv(_) => {
            piece.op.m() <= if fills(2 * MODEST_INTEGER_TILE) { MAX_BYTE_GEMV_ROWS } else { MAX_INTEGER_GEMV_ROWS }
        }
    }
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
