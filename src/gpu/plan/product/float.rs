//! The dispatches of a float product. With K split, the first stores partial sums, and a second adds them up.

use webgemm_abi::kernels::{TermKind, shader};

use super::estimate::{FloatKernel, FloatPlan, choose};
use super::piece::Piece;
use crate::codes::{Function, LONGEST_SUM};
use crate::gpu::plan::arguments::{AddSplits, Buffer, DirectProduct, Epilogue, Team, Term, TiledProduct, View};
use crate::gpu::plan::planner::Planner;
use crate::gpu::plan::view::is_whole_quads;
use crate::op::{Combine, FloatEpilogue, Output, Part, Value};

pub fn plan(planner: &mut Planner, piece: &Piece, epilogue: &FloatEpilogue, out: &Output) {
    let plan = choose(piece, planner.abilities, planner.choices);
    planner.variant = Some(plan.kernel.name());
    let (splits, epilogue) = (piece.splits(plan.blocking), describe_epilogue(piece, epilogue));
    if splits == 1 {
        let target = Target { value: out.value, part: piece.part, takes_quads: is_whole_quads(&piece.part) };
        return multiply(planner, piece, &plan, epilogue, &target);
    }

    let partials = planner.temporary(splits * piece.partial_words());
    let nothing = FloatEpilogue { alpha: 1.0, terms: Default::default(), activation: Function::Identity };
    let target = Target { value: partials, part: piece.partial_part(), takes_quads: true };
    multiply(planner, piece, &plan, describe_epilogue(piece, &nothing), &target);

    let units = piece.partial_words() / 4;
    let args =
        AddSplits { partials: Buffer(Some(partials)), epilogue, result: piece.result(&piece.part), splits, units };
    planner.dispatch_units(shader::ADD_SPLITS, &args, out.value, units);
}

/// Where the sums go.
struct Target {
    value: Value,
    part: Part,
    /// Whether a kernel may store whole quads there.
    takes_quads: bool,
}

fn multiply(planner: &mut Planner, piece: &Piece, plan: &FloatPlan, epilogue: Epilogue, target: &Target) {
    let op = piece.op;
    let long_k = plan.blocking.k / plan.team > LONGEST_SUM;
    match plan.kernel {
        FloatKernel::Tiled(tile) => {
            let args = TiledProduct {
                product: piece.arguments(piece.rhs(), plan.blocking, &target.part),
                patches: piece.patches(),
                epilogue,
                a_transposed: op.m() > 1 && op.a.row_step() < op.a.step(),
                ragged_k: !op.k.is_multiple_of(tile.depth),
                long_k,
            };
            let shader = if target.takes_quads { tile.quad_shader } else { tile.name };
            planner.dispatch(shader, &args, target.value, args.product.workgroups);
        }
        FloatKernel::Direct(direct) => {
            let args = DirectProduct {
                product: piece.arguments(piece.rhs_along_faster_axis(), plan.blocking, &target.part),
                epilogue,
                // Between the members of a team lie the units of the other quads of columns.
                team: Team::new(plan.team, plan.blocking.columns / 4),
                long_k,
            };
            planner.dispatch(direct.name, &args, target.value, args.product.workgroups);
        }
    }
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
