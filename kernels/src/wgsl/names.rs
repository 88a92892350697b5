//! Chooses the name of each global, variable and value.

use std::collections::HashMap;

use super::kernel::{Id, Kernel, Op};

/// The short names of types. No global takes one of these letters.
pub const ALIASES: [(&str, &str); 4] =
    [("U", "vec4<u32>"), ("I", "vec4<i32>"), ("F", "vec4<f32>"), ("B", "vec4<bool>")];

/// What a statement declares, if anything.
fn declared(kernel: &Kernel, statement: Id) -> Option<Id> {
    match &kernel[statement].op {
        Op::Declare => Some(kernel[statement].operands[0]),
        Op::For | Op::Effect { has_result: true, .. } => Some(statement),
        op => op.is_pure().then_some(statement),
    }
}

/// A different name for everything.
pub fn unique(kernel: &Kernel) -> HashMap<Id, String> {
    let globals = kernel.globals.iter().enumerate().map(|(index, &id)| (id, format!("global{index}")));
    let declared = kernel.body.iter().filter_map(|&statement| declared(kernel, statement));
    let locals = kernel.builtins.iter().copied().chain(declared).map(|id| (id, format!("v{id}")));
    globals.chain(locals).collect()
}

/// The first names that are free in each block, so that repeated code is repeated text, which gzip removes.
pub fn short(kernel: &Kernel) -> HashMap<Id, String> {
    let mut letters = ('A'..='Z').map(String::from).filter(|letter| ALIASES.iter().all(|(alias, _)| alias != letter));
    let mut names: HashMap<_, _> =
        kernel.globals.iter().map(|&id| (id, letters.next().expect("a letter for each global"))).collect();
    names.extend(kernel.builtins.iter().enumerate().map(|(index, &id)| (id, local(index))));

    let (mut taken, mut taken_outside) = (kernel.builtins.len(), Vec::new());
    for &statement in &kernel.body {
        if kernel[statement].op.closes_block() {
            taken = taken_outside.pop().expect("an open block");
        }
        if kernel[statement].op.opens_block() {
            taken_outside.push(taken);
        }
        if let Some(id) = declared(kernel, statement) {
            names.insert(id, local(taken));
            taken += 1;
        }
    }
    names
}

/// `a` to `z`, then `Aa` to `Zz`, then `AAa`. None is a word of WGSL.
fn local(index: usize) -> String {
    let letter = |first: u8, index: usize| char::from(first + (index % 26) as u8);
    let (mut name, mut rest) = (String::from(letter(b'a', index)), index / 26);
    while rest > 0 {
        name.insert(0, letter(b'A', rest - 1));
        rest = (rest - 1) / 26;
    }
    name
}
