//! Gives a `let` to each operand whose meaning to a compiler would change if it were printed in place.

use super::kernel::{Id, Instruction, Kernel, Op};

pub fn pin_operands(kernel: &mut Kernel) {
    for id in std::mem::take(&mut kernel.body) {
        for slot in 0..kernel[id].operands.len() {
            if makes_const_expression(kernel, id, slot) || hides_loop_bound(kernel, id, slot) {
                let pinned = kernel.add(Op::Pinned, vec![kernel[id].operands[slot]]);
                kernel.body.push(pinned);
                kernel[id].operands[slot] = pinned;
            }
        }
        kernel.body.push(id);
    }
}

/// An overflow, a NaN or an infinity is harmless at run time, but an error in a const-expression. So no operation is
/// left with only constants, except those that cannot fail.
fn makes_const_expression(kernel: &Kernel, id: Id, slot: usize) -> bool {
    let Instruction { op, operands } = &kernel[id];
    let computes = op.is_pure() && !matches!(op, Op::Construct(_) | Op::Convert(_));
    slot == 0 && computes && operands.iter().all(|&operand| kernel.is_constant(operand))
}

/// Tint adds a counter to each loop that it cannot prove finite, and its proof fails if the bound is a variable.
fn hides_loop_bound(kernel: &Kernel, id: Id, slot: usize) -> bool {
    let operand = kernel[id].operands[slot];
    kernel[id].op == Op::For && slot > 0 && kernel[operand].op == Op::For
}
