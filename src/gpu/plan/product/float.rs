//! The dispatches of a float product. With K split, the first stores partial sums, and a second adds them up.

use webgemm_abi::kernels::{PrologueKind, TermKind, shader};

use super::estimate::{FloatKernel, FloatPlan, choose};
use super::piece::Piece;
use super::rounded::{describe_rounded, round_rows};
use crate::codes::{DType, Function, LONGEST_SUM, Semiring};
use crate::gpu::plan::arguments::{
    AddSplits, Argument, Axes, Buffer, DirectProduct, Epilogue, Product, Prologue, StagedGemv, Team, Term,
    TiledProduct, View,
};
use crate::gpu::plan::planner::Planner;
use crate::gpu::plan::view::is_whole_quads;
use crate::op::{self, Combine, FloatEpilogue, Operand, Output, Part, Value};

pub fn plan(
    planner: &mut Planner,
    piece: &Piece,
    epilogue: &FloatEpilogue,
    rounded_a: &mut Option<Operand>,
    out: &Output,
) {
    let plan = choose(piece, planner.abilities, planner.choices);
    let is_sum = piece.op.semiring == Semiring::SumProduct;
    planner.variant = Some(if is_sum { plan.kernel.name() } else { shader::EXTREME_TILE });
    if let FloatKernel::RoundedTile = plan.kernel {
        rounded_a.get_or_insert_with(|| round_rows(planner, piece));
    }
    let (splits, rounded_a) = (piece.splits(plan.blocking), rounded_a.as_ref());
    if splits == 1 {
        let takes_quads = is_whole_quads(&piece.part) && out.dtype == DType::F32;
        let target = Target { value: out.value, part: piece.part, dtype: out.dtype, takes_quads };
        return multiply(planner, piece, &plan, rounded_a, epilogue, &target);
    }

    let partials = planner.temporary(splits * piece.partial_words());
    let nothing = FloatEpilogue { alpha: 1.0, terms: Default::default(), activation: Function::Identity };
    let target = Target { value: partials, part: piece.partial_part(), dtype: DType::F32, takes_quads: true };
    multiply(planner, piece, &plan, rounded_a, &nothing, &target);

    let epilogue = describe_epilogue(piece, epilogue);
    let units = piece.partial_words() / 4;
    let args = AddSplits {
        partials: Buffer(Some(partials)),
        epilogue,
        result: piece.result(&piece.part, out.dtype),
        splits,
        units,
    };
    planner.dispatch_units(shader::ADD_SPLITS, &args, out.value, units);
}

/// Where the sums go.
struct Target {
    value: Value,
    part: Part,
    dtype: DType,
    /// Whether a kernel may store whole quads there.
    takes_quads: bool,
}

fn multiply(
    planner: &mut Planner,
    piece: &Piece,
    plan: &FloatPlan,
    rounded_a: Option<&Operand>,
    epilogue: &FloatEpilogue,
    target: &Target,
) {
    let (op, is_sum) = (piece.op, piece.op.semiring == Semiring::SumProduct);
    let long_k = is_sum && plan.blocking.k / plan.team > LONGEST_SUM;
    // Between the members of a team lie the units of the other quads of columns.
    let team = || Team::new(plan.team, plan.blocking.columns / 4);
    for slice in piece.slices(planner, plan.blocking) {
        let (workgroups, epilogue) =
            (slice.tiles().div_ceil(plan.tiles_in_workgroup()), describe_epilogue(piece, epilogue));
        let product = |b| piece.arguments(b, plan.blocking, piece.result(&target.part, target.dtype), slice);
        let mut dispatch = |shader, args: &dyn Argument| planner.dispatch(shader, args, target.value, workgroups);
        match plan.kernel {
            FloatKernel::Tiled(tile) => {
                let args = TiledProduct {
                    product: product(piece.rhs()),
                    patches: piece.patches(),
                    epilogue,
                    a_transposed: op.m() > 1 && op.a.row_step() < op.a.step(),
                    ragged_k: !op.k.is_multiple_of(tile.depth),
                    long_k,
                    semiring: op.semiring,
                    identity: op.semiring.identity().to_bits(),
                };
                let for_sums = if target.takes_quads { tile.quad_shader } else { tile.name };
                dispatch(if is_sum { for_sums } else { shader::EXTREME_TILE }, &args);
            }
            FloatKernel::Direct(direct) => {
                let product = product(piece.rhs_along_faster_axis());
                let tiles_shift = plan.tiles_in_workgroup().ilog2() as usize;
                dispatch(direct.name, &DirectProduct { product, epilogue, team: team(), long_k, tiles_shift });
            }
            FloatKernel::StagedGemv | FloatKernel::RoundedGemv => {
                let (product, prologue) = (product(piece.rhs()), describe_prologue(op.prologue));
                dispatch(plan.kernel.name(), &StagedGemv { product, prologue, epilogue, team: team() });
            }
            FloatKernel::RoundedTile => {
                let a = View::singly(rounded_a.expect("rounded by now"));
                dispatch(plan.kernel.name(), &describe_rounded(piece, Product { a, ..product(piece.rhs()) }, epilogue));
            }
        }
    }
}

fn describe_prologue(prologue: Option<op::Prologue>) -> Prologue {
    let (kind, operand, activation, epsilon) = match prologue {
        None => (PrologueKind::None, View::unused(), Function::Identity, 0.0),
        Some(op::Prologue::Norm(norm)) => {
            (PrologueKind::Norm, View::along_rows(&norm.scale), Function::Identity, norm.epsilon)
        }
        Some(op::Prologue::Gate { gate, activation }) => (PrologueKind::Gate, View::along_rows(&gate), activation, 0.0),
    };
    Prologue { kind, axes: Axes::of(&[]), operand, activation, epsilon }
}

fn describe_epilogue(piece: &Piece, epilogue: &FloatEpilogue) -> Epilogue {
    let terms = std::array::from_fn(|index| {
        let Some(term) = epilogue.terms.get(index) else {
            return Term { kind: TermKind::Unused, view: View::unused(), factor: 0.0 };
        };
        let view = piece.view_of(&term.operand);
        match term.combine {
            Combine::Add { factor } => Term { kind: TermKind::Add, view, factor },
            Combine::Multiply => Term { kind: TermKind::Multiply, view, factor: 0.0 },
        }
    });
    Epilogue { batch: piece.batch(), terms, alpha: epilogue.alpha, activation: epilogue.activation }
}
