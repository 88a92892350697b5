//! Minifies a kernel, in which CubeCL gives every value a `let`, by printing values where they are used.

use super::kernel::{Id, Kernel, Op};

/// Constants never change and cost nothing, so they are printed at every use.
pub fn inline_constants(kernel: &mut Kernel) {
    let body = std::mem::take(&mut kernel.body);
    kernel.body = body.into_iter().filter(|&id| !kernel.is_constant(id)).collect();
}

pub fn drop_unused(kernel: &mut Kernel) {
    let in_body = membership(kernel);
    let mut is_used = vec![false; kernel.instructions.len()];
    for &id in kernel.body.iter().rev() {
        if is_used[id] || !kernel[id].op.is_pure() {
            is_used[id] = true;
            visit_mentions(kernel, &in_body, id, &mut |mentioned| is_used[mentioned] = true);
        }
    }
    kernel.body.retain(|&id| is_used[id]);
}

/// Moves each value that is used once to its use, if it would be the same there and be computed no more often.
pub fn inline_single_uses(kernel: &mut Kernel) {
    let mut in_body = membership(kernel);
    let mut uses = vec![Vec::new(); kernel.instructions.len()];
    for (position, &id) in kernel.body.iter().enumerate() {
        visit_mentions(kernel, &in_body, id, &mut |mentioned| uses[mentioned].push(position));
    }
    // Operands come first, so a value that moves is checked for whatever has already moved into it.
    for (position, &id) in kernel.body.iter().enumerate() {
        let [used_at] = uses[id][..] else { continue };
        let is_loop_header = kernel[kernel.body[used_at]].op == Op::For;
        if kernel[id].op.is_pure() && kernel[id].op != Op::Pinned && !is_loop_header {
            let reads = memory_read(kernel, &in_body, id);
            in_body[id] = !kernel.body[position + 1..used_at].iter().all(|&other| can_pass(kernel, &reads, other));
        }
    }
    kernel.body.retain(|&id| in_body[id]);
}

/// Whether a value that `reads` some variables and globals may move past `statement`.
fn can_pass(kernel: &Kernel, reads: &[Id], statement: Id) -> bool {
    match &kernel[statement].op {
        Op::Effect { .. } | Op::For | Op::Loop => false,
        Op::Store | Op::Declare => kernel.accessed(statement).all(|written| !reads.contains(&written)),
        // Kernels issue loads early to hide their latency, and a driver will not lift one back out of a branch.
        op if op.opens_block() || op.closes_block() => reads.is_empty(),
        _ => true,
    }
}

/// The variables and globals that the text of a value reads.
fn memory_read(kernel: &Kernel, in_body: &[bool], id: Id) -> Vec<Id> {
    let mut reads = Vec::new();
    visit_mentions(kernel, in_body, id, &mut |mentioned| {
        if kernel[mentioned].op == Op::Load && !in_body[mentioned] {
            reads.extend(kernel.accessed(mentioned));
        }
    });
    reads.extend(kernel.accessed(id));
    reads
}

/// Visits all that the text of an instruction mentions: its operands, and the operands of those printed in place.
fn visit_mentions(kernel: &Kernel, in_body: &[bool], id: Id, visit: &mut impl FnMut(Id)) {
    for &operand in &kernel[id].operands {
        visit(operand);
        if !in_body[operand] {
            visit_mentions(kernel, in_body, operand, visit);
        }
    }
}

/// Whether each instruction is in the body.
fn membership(kernel: &Kernel) -> Vec<bool> {
    let mut in_body = vec![false; kernel.instructions.len()];
    kernel.body.iter().for_each(|&id| in_body[id] = true);
    in_body
}
