//! Plans for products. Weights may come in pieces, and each piece is planned as a product of its own.

mod estimate;
#[cfg(test)]
mod fit;
mod float;
mod integer;
mod piece;
mod rounded;

pub use estimate::{float_variants, quantized_variants};
pub use integer::integer_variants;

use self::piece::Piece;
use super::planner::Planner;
use crate::op::{Epilogue, Output, Product};

pub fn plan(planner: &mut Planner, op: &Product, out: &Output) {
    // The pieces share A, so it is rounded at most once.
    let mut rounded_a = None;
    for piece in Piece::all(op, planner.abilities) {
        match &op.epilogue {
            Epilogue::Float(epilogue) => float::plan(planner, &piece, epilogue, &mut rounded_a, out),
            Epilogue::Integer(epilogue) => integer::plan(planner, &piece, epilogue, out),
        }
    }
}
