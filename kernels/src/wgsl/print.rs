//! Prints a `Kernel` as one line of WGSL.

use std::collections::HashMap;

use naga::common::wgsl::address_space_str;
use naga::{BinaryOperator, Literal, UnaryOperator};

use super::kernel::{Id, Instruction, Kernel, Op};
use super::names::{self, ALIASES};

pub fn print(kernel: &Kernel, minify: bool) -> String {
    let names = if minify { names::short(kernel) } else { names::unique(kernel) };
    Printer { kernel, minify, names }.module()
}

struct Printer<'a> {
    kernel: &'a Kernel,
    minify: bool,
    /// Whatever has no name is printed in place.
    names: HashMap<Id, String>,
}

impl Printer<'_> {
    fn module(&self) -> String {
        let kernel = self.kernel;
        let mut text = String::new();
        if kernel.instructions.iter().any(|instruction| instruction.op == Op::Function("dot4I8Packed")) {
            text += "requires packed_4x8_integer_dot_product;";
        }
        if self.minify {
            text.extend(ALIASES.map(|(alias, ty)| format!("alias {alias}={ty};")));
        }
        let overrides = || (0..kernel.overrides.len()).map(|index| (index, self.override_names(index)));
        text.extend(overrides().map(|(index, [constant, _])| format!("@id({index})override {constant}:u32;")));
        text.extend(kernel.globals.iter().map(|&id| self.declaration(id)));

        let [x, y, z] = kernel.workgroup_size;
        let builtins: Vec<_> = kernel.builtins.iter().map(|&id| self.declaration(id)).collect();
        text += &format!("@compute@workgroup_size({x},{y},{z})fn main({}){{", builtins.join(","));
        // A `let` keeps an override out of override-expressions, which have the strict rules of const-expressions.
        // It also counts as a use, and some engines refuse a value for an override that is not used.
        text.extend(overrides().map(|(_, [constant, copy])| format!("let {copy}={constant};")));
        text.extend(kernel.body.iter().map(|&id| self.statement(id)));
        text + "}"
    }

    /// The names of an override and of its copy. The suffixes keep them apart from the words of WGSL.
    fn override_names(&self, index: usize) -> [String; 2] {
        let name = &self.kernel.overrides[index];
        if self.minify {
            [format!("O{index}"), format!("L{index}")]
        } else {
            [format!("{name}_override"), format!("{name}_value")]
        }
    }

    fn declaration(&self, id: Id) -> String {
        let name = &self.names[&id];
        match &self.kernel[id].op {
            Op::Builtin { name: builtin, ty } => format!("@builtin({builtin}){name}:{}", self.ty(ty)),
            Op::Global { space, binding, ty } => {
                let binding = binding.map(|index| format!("@group(0)@binding({index})")).unwrap_or_default();
                let (space, access) = address_space_str(*space);
                let space: Vec<_> = space.into_iter().chain(access).collect();
                let ty = match self.kernel[id].operands.first().map(|&length| &self.kernel[length].op) {
                    Some(Op::Override(index)) => format!("array<{ty},{}>", self.override_names(*index)[0]),
                    _ => ty.clone(),
                };
                format!("{binding}var<{}>{name}:{};", space.join(","), self.ty(&ty))
            }
            other => unreachable!("{other:?}"),
        }
    }

    fn statement(&self, id: Id) -> String {
        let Instruction { op, operands } = &self.kernel[id];
        let operand = |slot: usize| self.operand(operands[slot]);
        match op {
            Op::Store => format!("{}={};", operand(0), operand(1)),
            Op::Declare => format!("var {}={};", operand(0), operand(1)),
            Op::If => format!("if {}{{", operand(0)),
            Op::Else => "}else{".into(),
            Op::For => {
                let (counter, [start, end, step]) = (&self.names[&id], [0, 1, 2].map(operand));
                format!("for(var {counter}={start};{counter}<{end};{counter}+={step}){{")
            }
            Op::Loop => "loop{".into(),
            Op::Switch => format!("switch {}{{", operand(0)),
            Op::Case if operands.is_empty() => "default{".into(),
            Op::Case => format!("case {}{{", operand(0)),
            Op::End => "}".into(),
            Op::Jump(keyword) => format!("{keyword};"),
            Op::Effect { has_result: false, .. } => format!("{};", self.expression(id)),
            _ => format!("let {}={};", self.names[&id], self.expression(id)),
        }
    }

    fn operand(&self, id: Id) -> String {
        self.names.get(&id).cloned().unwrap_or_else(|| self.expression(id))
    }

    fn expression(&self, id: Id) -> String {
        let Instruction { op, operands } = &self.kernel[id];
        match op {
            Op::Literal(value) => literal(*value),
            Op::Override(index) => self.override_names(*index)[1].clone(),
            Op::Load | Op::Pinned => self.operand(operands[0]),
            Op::Index => format!("{}[{}]", self.primary(operands[0]), self.operand(operands[1])),
            Op::Lane(lane) => format!("{}.{}", self.primary(operands[0]), ["x", "y", "z", "w"][*lane as usize]),
            Op::Unary(op) => format!("{}{}", unary_symbol(*op), self.primary(operands[0])),
            Op::Binary(op) => self.binary(*op, operands[0], operands[1]),
            Op::Zero(ty) | Op::Construct(ty) | Op::Convert(ty) => self.call(&self.ty(ty), operands),
            Op::Bitcast(ty) => self.call(&format!("bitcast<{}>", self.ty(ty)), operands),
            Op::Function(name) => self.call(name, operands),
            Op::Effect { name, .. } => self.call(name, operands),
            other => unreachable!("{other:?} has no name"),
        }
    }

    /// The operator at the top of an operand's text, if that is a binary one.
    fn operator(&self, id: Id) -> Option<BinaryOperator> {
        match self.kernel[id].op {
            Op::Binary(op) if !self.names.contains_key(&id) => Some(op),
            _ => None,
        }
    }

    /// An operand, in brackets if it has any operator at its top.
    fn primary(&self, id: Id) -> String {
        let text = self.operand(id);
        let has_operator = self.operator(id).is_some() || text.starts_with(['-', '!', '~']);
        bracket_if(has_operator, text)
    }

    fn binary(&self, op: BinaryOperator, left: Id, right: Id) -> String {
        let side = |id: Id, is_left: bool| {
            let text = self.operand(id);
            let is_ambiguous = self.operator(id).is_some_and(|inner| !binds_first(inner, op, is_left));
            // `a--b` would begin with a decrement.
            bracket_if(is_ambiguous || !is_left && text.starts_with('-'), text)
        };
        format!("{}{}{}", side(left, true), binary_symbol(op), side(right, false))
    }

    fn call(&self, function: &str, arguments: &[Id]) -> String {
        let argument = |(index, &id): (usize, &Id)| {
            let address_of = if self.kernel.root(id).is_some() { "&" } else { "" };
            // In `f(a<b,c>d)`, WGSL takes `<b,c>` for a template list.
            let may_open_template = self.operator(id) == Some(BinaryOperator::Less) && index + 1 < arguments.len();
            format!("{address_of}{}", bracket_if(may_open_template, self.operand(id)))
        };
        let arguments: Vec<_> = arguments.iter().enumerate().map(argument).collect();
        format!("{function}({})", arguments.join(","))
    }

    fn ty(&self, ty: &str) -> String {
        let aliases = if self.minify { &ALIASES[..] } else { &[] };
        aliases.iter().fold(ty.replace(' ', ""), |text, (alias, long)| text.replace(long, alias))
    }
}

fn bracket_if(needed: bool, text: String) -> String {
    if needed { format!("({text})") } else { text }
}

/// Whether `inner` needs no brackets as an operand of `outer`. WGSL gives no order to most pairs other than arithmetic.
/// Shifts and comparisons always get brackets, since `a<b>>c` holds a template list.
fn binds_first(inner: BinaryOperator, outer: BinaryOperator, is_left: bool) -> bool {
    use BinaryOperator::*;
    let is_product = matches!(inner, Multiply | Divide | Modulo);
    let is_sum = matches!(inner, Add | Subtract);
    match outer {
        Multiply | Divide | Modulo => is_product && is_left,
        Add | Subtract => is_product || is_sum && is_left,
        Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual => is_product || is_sum,
        And | InclusiveOr | ExclusiveOr | LogicalAnd | LogicalOr => inner == outer && is_left,
        ShiftLeft | ShiftRight => false,
    }
}

fn literal(value: Literal) -> String {
    match value {
        Literal::Bool(value) => value.to_string(),
        Literal::U32(value) => format!("{value}u"),
        // A minus sign is an operator, and 2147483648i is out of range.
        Literal::I32(i32::MIN) => format!("i32({})", i32::MIN),
        Literal::I32(value) => format!("{value}i"),
        // The shortest spelling of the greatest f32 is, read exactly, beyond it.
        Literal::F32(value) if value.abs() == f32::MAX => format!("{:?}f", f64::from(value)),
        Literal::F32(value) => format!("{value:?}f").replace(".0f", "f"),
        other => panic!("unsupported: {other:?}"),
    }
}

fn unary_symbol(op: UnaryOperator) -> char {
    match op {
        UnaryOperator::Negate => '-',
        UnaryOperator::LogicalNot => '!',
        UnaryOperator::BitwiseNot => '~',
    }
}

fn binary_symbol(op: BinaryOperator) -> &'static str {
    use BinaryOperator::*;
    match op {
        Add => "+",
        Subtract => "-",
        Multiply => "*",
        Divide => "/",
        Modulo => "%",
        Equal => "==",
        NotEqual => "!=",
        Less => "<",
        LessEqual => "<=",
        Greater => ">",
        GreaterEqual => ">=",
        And => "&",
        ExclusiveOr => "^",
        InclusiveOr => "|",
        LogicalAnd => "&&",
        LogicalOr => "||",
        ShiftLeft => "<<",
        ShiftRight => ">>",
    }
}
