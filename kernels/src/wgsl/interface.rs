//! Supplies what CubeCL cannot express: `override` constants and lengths, a uniform block and two functions.

use naga::{AddressSpace, BinaryOperator};

use super::kernel::{Id, Instruction, Kernel, Op, Type};

/// An array in workgroup memory that is `i` longer than this gets the length of override `i`.
pub const FIRST_LENGTH_PLACEHOLDER: usize = 1 << 20;

/// What a kernel's first two buffers stand for.
pub struct Interface<'a> {
    /// The name of each word of binding 0. Word `i` becomes the override with `@id(i)`.
    pub overrides: &'a [String],
    /// The length of binding 1, which becomes a uniform array of `vec4<u32>`.
    pub parameter_quads: usize,
}

impl Interface<'_> {
    pub(super) fn apply(&self, kernel: &mut Kernel) {
        self.make_overrides(kernel);
        self.make_uniform(kernel);
        remove_info_buffer(kernel);
        renumber_bindings(kernel);
        replace_length_placeholders(kernel);
        replace_dot_placeholders(kernel);
        replace_unpack_placeholders(kernel);
    }

    fn make_overrides(&self, kernel: &mut Kernel) {
        let buffer = bound_at(kernel, 0);
        for id in std::mem::take(&mut kernel.body) {
            match constant_index_read(kernel, id, buffer) {
                Some(index) => {
                    assert!(index < self.overrides.len(), "override {index} is read, of only {:?}", self.overrides);
                    kernel[id] = Instruction { op: Op::Override(index), operands: vec![] };
                }
                None => kernel.body.push(id),
            }
        }
        remove_global(kernel, buffer, "overrides must be read at constant indices");
        kernel.overrides = self.overrides.to_vec();
    }

    fn make_uniform(&self, kernel: &mut Kernel) {
        let buffer = bound_at(kernel, 1);
        let Op::Global { space, ty, .. } = &mut kernel[buffer].op else { unreachable!() };
        assert_eq!(ty, "array<vec4<u32>>", "binding 1 must hold the parameters");
        (*space, *ty) = (AddressSpace::Uniform, format!("array<vec4<u32>, {}>", self.parameter_quads));
    }
}

fn binding(kernel: &Kernel, global: Id) -> Option<u32> {
    let Op::Global { binding, .. } = kernel[global].op else { unreachable!() };
    binding
}

fn bound_at(kernel: &Kernel, index: u32) -> Id {
    let found = kernel.globals.iter().find(|&&global| binding(kernel, global) == Some(index));
    *found.unwrap_or_else(|| panic!("the kernel has no binding {index}"))
}

/// The index, if `id` loads an element of `buffer` at a constant one.
fn constant_index_read(kernel: &Kernel, id: Id, buffer: Id) -> Option<usize> {
    let (Op::Load, &[pointer]) = (&kernel[id].op, &kernel[id].operands[..]) else { return None };
    match kernel[pointer].operands[..] {
        [base, index] if base == buffer => kernel.integer(index)?.try_into().ok(),
        _ => None,
    }
}

fn remove_global(kernel: &mut Kernel, global: Id, complaint: &str) {
    assert!(kernel.body.iter().flat_map(|&id| kernel.accessed(id)).all(|root| root != global), "{complaint}");
    kernel.globals.retain(|&other| other != global);
}

/// CubeCL adds a last buffer with the lengths of the others.
fn remove_info_buffer(kernel: &mut Kernel) {
    let is_info = |&id: &Id| matches!(&kernel[id].op, Op::Global { ty, .. } if ty == "info_st");
    let buffer = kernel.globals.iter().copied().find(is_info).expect("CubeCL's info buffer");
    remove_global(kernel, buffer, "a kernel must not read the lengths of its buffers");
}

/// Closes the gap that the overrides left, and puts the bindings in order, ahead of workgroup memory.
fn renumber_bindings(kernel: &mut Kernel) {
    let mut globals = std::mem::take(&mut kernel.globals);
    for &global in &globals {
        if let Op::Global { binding: Some(index), .. } = &mut kernel[global].op {
            *index -= 1;
        }
    }
    globals.sort_by_key(|&global| binding(kernel, global).unwrap_or(u32::MAX));
    kernel.globals = globals;
}

fn replace_length_placeholders(kernel: &mut Kernel) {
    for global in kernel.globals.clone() {
        let Op::Global { ty, .. } = &mut kernel[global].op else { unreachable!() };
        let Some((element, index)) = length_placeholder(ty) else { continue };
        *ty = element;
        kernel[global].operands = vec![kernel.add(Op::Override(index), vec![])];
    }
}

/// The element and the override, if `ty` is an array whose length stands for one.
fn length_placeholder(ty: &str) -> Option<(Type, usize)> {
    let (element, length) = ty.strip_prefix("array<")?.strip_suffix('>')?.rsplit_once(", ")?;
    Some((element.into(), length.parse::<usize>().ok()?.checked_sub(FIRST_LENGTH_PLACEHOLDER)?))
}

/// Kernels write `reverseBits(a ^ b)` for `bitcast<u32>(dot4I8Packed(a, b))`, and use `reverseBits` for nothing else.
fn replace_dot_placeholders(kernel: &mut Kernel) {
    for id in std::mem::take(&mut kernel.body) {
        if kernel[id].op == Op::Function("reverseBits") {
            let Instruction { op, operands } = kernel[kernel[id].operands[0]].clone();
            assert_eq!(op, Op::Binary(BinaryOperator::ExclusiveOr), "a placeholder must be `reverseBits(a ^ b)`");
            let dot = kernel.add(Op::Function("dot4I8Packed"), operands);
            kernel.body.push(dot);
            kernel[id] = Instruction { op: Op::Bitcast("u32".into()), operands: vec![dot] };
        }
        kernel.body.push(id);
    }
}

/// Kernels write `countOneBits(a)` for `bitcast<u32>(unpack2x16float(a).y)`, and use `countOneBits` for nothing else.
fn replace_unpack_placeholders(kernel: &mut Kernel) {
    for id in std::mem::take(&mut kernel.body) {
        if kernel[id].op == Op::Function("countOneBits") {
            let pair = kernel.add(Op::Function("unpack2x16float"), kernel[id].operands.clone());
            let high = kernel.add(Op::Lane(1), vec![pair]);
            kernel.body.extend([pair, high]);
            kernel[id] = Instruction { op: Op::Bitcast("u32".into()), operands: vec![high] };
        }
        kernel.body.push(id);
    }
}
