//! The form that every step works on: a kernel as a flat list of instructions, which name their operands by index.

use std::ops::{Index, IndexMut};

use naga::{AddressSpace, BinaryOperator, Literal, UnaryOperator};

/// An index into `Kernel::instructions`.
pub type Id = usize;

/// A type as WGSL spells it.
pub type Type = String;

/// What an instruction does. Its operands are listed in brackets.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Literal(Literal),
    Zero(Type),
    /// An index into `Kernel::overrides`.
    Override(usize),
    /// An argument of the entry point.
    Builtin {
        name: &'static str,
        ty: Type,
    },
    /// `[]`, or `[override]` for an array of `ty` that has such a length.
    Global {
        space: AddressSpace,
        binding: Option<u32>,
        ty: Type,
    },
    Variable {
        initial: Id,
    },

    /// `[base, index]`: part of a value, or of the memory that a pointer names.
    Index,
    /// `[vector]`, which may also be a pointer.
    Lane(u32),
    /// `[pointer]`
    Load,
    Unary(UnaryOperator),
    Binary(BinaryOperator),
    /// A vector or an array from its parts. A single part fills a vector.
    Construct(Type),
    Convert(Type),
    Bitcast(Type),
    /// A built-in function whose result depends on its arguments alone.
    Function(&'static str),
    /// `[value]`: a copy that always has a `let`.
    Pinned,

    /// A barrier, an atomic or a subgroup operation.
    Effect {
        name: String,
        has_result: bool,
    },
    /// `[pointer, value]`
    Store,
    /// `[variable, value]`
    Declare,
    /// `[condition]`
    If,
    Else,
    /// `[start, end, step]`. As an operand, it stands for its counter.
    For,
    Loop,
    /// `[selector]`
    Switch,
    /// `[value]`, or none for the default.
    Case,
    /// Closes the innermost block.
    End,
    /// `break`, `continue` or `return`.
    Jump(&'static str),
}

impl Op {
    /// Whether it only computes a value.
    pub fn is_pure(&self) -> bool {
        use Op::*;
        matches!(
            self,
            Index
                | Lane(_)
                | Load
                | Unary(_)
                | Binary(_)
                | Construct(_)
                | Convert(_)
                | Bitcast(_)
                | Function(_)
                | Pinned
        )
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, Op::For | Op::Loop)
    }

    pub fn opens_block(&self) -> bool {
        matches!(self, Op::If | Op::Else | Op::For | Op::Loop | Op::Switch | Op::Case)
    }

    pub fn closes_block(&self) -> bool {
        matches!(self, Op::Else | Op::End)
    }
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub operands: Vec<Id>,
}

#[derive(Default)]
pub struct Kernel {
    pub instructions: Vec<Instruction>,
    /// The instructions that are statements, in order. A value among them gets a `let`. Any other, such as a literal or
    /// a pointer, is printed wherever it is used, so to inline a value is to take it out of this list.
    pub body: Vec<Id>,
    pub globals: Vec<Id>,
    pub builtins: Vec<Id>,
    pub overrides: Vec<String>,
    pub workgroup_size: [u32; 3],
}

impl Kernel {
    /// Adds an instruction, without a place in the body.
    pub fn add(&mut self, op: Op, operands: Vec<Id>) -> Id {
        self.instructions.push(Instruction { op, operands });
        self.instructions.len() - 1
    }

    /// The variable or global that `pointer` leads into, or `None` if it is not a pointer.
    pub fn root(&self, pointer: Id) -> Option<Id> {
        match self[pointer].op {
            Op::Global { .. } | Op::Variable { .. } => Some(pointer),
            Op::Index | Op::Lane(_) => self.root(self[pointer].operands[0]),
            _ => None,
        }
    }

    /// The variables and globals that an instruction itself reads or writes.
    pub fn accessed(&self, id: Id) -> impl Iterator<Item = Id> {
        self[id].operands.iter().filter_map(|&operand| self.root(operand))
    }

    /// The value of an integer literal.
    pub fn integer(&self, id: Id) -> Option<i64> {
        match self[id].op {
            Op::Literal(Literal::U32(value)) => Some(value.into()),
            Op::Literal(Literal::I32(value)) => Some(value.into()),
            _ => None,
        }
    }

    /// Whether it is a literal, or is constructed or converted from literals alone.
    pub fn is_constant(&self, id: Id) -> bool {
        match self[id].op {
            Op::Literal(_) | Op::Zero(_) => true,
            Op::Construct(_) | Op::Convert(_) => self[id].operands.iter().all(|&part| self.is_constant(part)),
            _ => false,
        }
    }

    pub fn uses_subgroups(&self) -> bool {
        self.builtins.iter().chain(&self.body).any(|&id| match &self[id].op {
            Op::Builtin { name, .. } => name.contains("subgroup"),
            Op::Effect { name, .. } => name.starts_with("subgroup"),
            _ => false,
        })
    }
}

impl Index<Id> for Kernel {
    type Output = Instruction;

    fn index(&self, id: Id) -> &Instruction {
        &self.instructions[id]
    }
}

impl IndexMut<Id> for Kernel {
    fn index_mut(&mut self, id: Id) -> &mut Instruction {
        &mut self.instructions[id]
    }
}
