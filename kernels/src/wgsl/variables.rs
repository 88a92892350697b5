//! Declares each variable in the innermost block that can hold it. naga's IR lists them all for the whole function.

use std::collections::BTreeMap;

use super::kernel::{Id, Kernel, Op};

/// A block, by positions in the body.
#[derive(Clone, Copy, PartialEq)]
struct Block {
    opened_at: usize,
    /// Where the statement that it belongs to starts. For an `else` or a `case`, that is the `if` or the `switch`.
    statement: usize,
}

struct Uses {
    first: usize,
    /// The blocks around the first use, outermost first.
    blocks: Vec<Block>,
    /// How many of those hold every use.
    shared_depth: usize,
}

pub fn declare(kernel: &mut Kernel) {
    let mut declarations = Vec::new();
    for (variable, Uses { first, blocks, shared_depth }) in find_uses(kernel) {
        let first_use = kernel.body[first];
        let is_set_first = kernel[first_use].op == Op::Store && kernel[first_use].operands[0] == variable;
        if is_set_first && shared_depth == blocks.len() {
            kernel[first_use].op = Op::Declare;
            continue;
        }
        // It may carry a value from one iteration to the next, so it stays outside every loop.
        let outermost_loop = blocks.iter().position(|block| kernel[kernel.body[block.opened_at]].op.is_loop());
        let depth = outermost_loop.map_or(shared_depth, |depth| depth.min(shared_depth));
        let position = blocks.get(depth).map_or(first, |block| block.statement);
        let Op::Variable { initial } = kernel[variable].op else { unreachable!() };
        declarations.push((position, kernel.add(Op::Declare, vec![variable, initial])));
    }
    declarations.sort();
    for (position, declaration) in declarations.into_iter().rev() {
        kernel.body.insert(position, declaration);
    }
}

fn find_uses(kernel: &Kernel) -> BTreeMap<Id, Uses> {
    let (mut found, mut blocks) = (BTreeMap::new(), Vec::<Block>::new());
    for (position, &id) in kernel.body.iter().enumerate() {
        for variable in kernel.accessed(id).filter(|&root| matches!(kernel[root].op, Op::Variable { .. })) {
            let first = || Uses { first: position, blocks: blocks.clone(), shared_depth: blocks.len() };
            let uses = found.entry(variable).or_insert_with(first);
            let shared = uses.blocks.iter().zip(&blocks).take_while(|(a, b)| a == b).count();
            uses.shared_depth = uses.shared_depth.min(shared);
        }
        let op = &kernel[id].op;
        let statement = match op {
            Op::Else | Op::Case => blocks.last().expect("an open block").statement,
            _ => position,
        };
        if op.closes_block() {
            blocks.pop();
        }
        if op.opens_block() {
            blocks.push(Block { opened_at: position, statement });
        }
    }
    found
}
