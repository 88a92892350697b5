//! Parses WGSL with naga, and flattens its IR into a `Kernel`. It knows what CubeCL emits, and panics on the rest.

use std::collections::HashMap;

use naga::common::wgsl::{TryToWgsl, TypeContext};
use naga::valid::{Capabilities, FunctionInfo, ModuleInfo, ValidationFlags, Validator};
use naga::{
    AtomicFunction, Barrier, BinaryOperator, Binding, Block, CollectiveOperation, Expression, Function, GatherMode,
    Handle, Literal, Module, RelationalFunction, Statement, SwitchCase, SwitchValue, TypeInner,
};

use super::kernel::{Id, Kernel, Op, Type};

type Value = Handle<Expression>;

/// Parses `text` and makes the given checks. An error panics with naga's message.
pub fn validate(text: &str, checks: ValidationFlags) -> (Module, ModuleInfo) {
    let module = naga::front::wgsl::parse_str(text).unwrap_or_else(|error| panic!("{}", error.emit_to_string(text)));
    let info = Validator::new(checks, Capabilities::all()).validate(&module);
    (module, info.unwrap_or_else(|error| panic!("{}", error.emit_to_string(text))))
}

pub fn parse(emitted: &str) -> Kernel {
    // Only the types are needed here. The checks are made on the finished text.
    let (module, info) = validate(emitted, ValidationFlags::empty());
    assert!(module.entry_points.len() == 1 && module.functions.is_empty(), "a kernel must be a single function");
    let entry = &module.entry_points[0];
    let mut parser = Parser {
        module: &module,
        function: &entry.function,
        types: info.get_entry_point(0),
        kernel: Kernel { workgroup_size: entry.workgroup_size, ..Kernel::default() },
        ids: HashMap::new(),
    };
    parser.signature();
    parser.block(&entry.function.body);
    parser.pop_if(|kernel, last| kernel[last].op == Op::Jump("return"));
    parser.kernel
}

struct Parser<'a> {
    module: &'a Module,
    function: &'a Function,
    types: &'a FunctionInfo,
    kernel: Kernel,
    /// What each of naga's expressions has become.
    ids: HashMap<Value, Id>,
}

impl Parser<'_> {
    fn signature(&mut self) {
        for (_, global) in self.module.global_variables.iter() {
            let (binding, ty) = (global.binding.map(|at| at.binding), self.type_name(global.ty));
            let id = self.kernel.add(Op::Global { space: global.space, binding, ty }, vec![]);
            self.kernel.globals.push(id);
        }
        for argument in &self.function.arguments {
            let Some(Binding::BuiltIn(builtin)) = argument.binding else { panic!("unsupported: {argument:?}") };
            let (name, ty) = (builtin.try_to_wgsl().expect("a built-in of WGSL"), self.type_name(argument.ty));
            let id = self.kernel.add(Op::Builtin { name, ty }, vec![]);
            self.kernel.builtins.push(id);
        }
    }

    fn block(&mut self, block: &Block) {
        let mut statements = block.iter();
        while let Some(statement) = statements.next() {
            match self.short_circuit(statement) {
                Some((op, operands)) => {
                    let Some(Statement::Emit(rest)) = statements.next() else { panic!("{op:?} has no result") };
                    let mut rest = rest.clone();
                    let id = self.push(Op::Binary(op), &operands);
                    self.ids.insert(rest.next().expect("the load of the result"), id);
                    rest.for_each(|value| self.emit(value));
                }
                None => self.statement(statement),
            }
        }
    }

    /// Recognises `&&` and `||`, which naga turns into an `if` that sets a nameless variable, and then a load of that.
    fn short_circuit(&self, statement: &Statement) -> Option<(BinaryOperator, [Value; 2])> {
        let Statement::If { condition, accept, reject } = statement else { return None };
        let ([Statement::Store { pointer, value: right }], [Statement::Store { value: otherwise, .. }]) =
            (&accept[..], &reject[..])
        else {
            return None;
        };
        let expressions = &self.function.expressions;
        let Expression::LocalVariable(variable) = expressions[*pointer] else { return None };
        if self.function.local_variables[variable].name.is_some() {
            return None;
        }
        Some(match (&expressions[*otherwise], &expressions[*condition]) {
            (Expression::Literal(Literal::Bool(false)), _) => (BinaryOperator::LogicalAnd, [*condition, *right]),
            (_, Expression::Unary { expr: left, .. }) => (BinaryOperator::LogicalOr, [*left, *right]),
            other => panic!("unsupported: {other:?}"),
        })
    }

    fn statement(&mut self, statement: &Statement) {
        match *statement {
            Statement::Emit(ref values) => values.clone().for_each(|value| self.emit(value)),
            Statement::Block(ref block) => self.block(block),
            Statement::Store { pointer, value } if !self.is_atomic(pointer) => self.store(pointer, value),
            Statement::If { condition, ref accept, ref reject } => {
                self.push(Op::If, &[condition]);
                self.block(accept);
                if !reject.is_empty() {
                    self.push(Op::Else, &[]);
                    self.block(reject);
                }
                self.push(Op::End, &[]);
            }
            Statement::Loop { ref body, ref continuing, break_if: None } if continuing.is_empty() => {
                self.push(Op::Loop, &[]);
                self.block(body);
                self.push(Op::End, &[]);
            }
            Statement::Loop { ref body, ref continuing, break_if: None } => {
                self.for_loop(body, continuing).expect("a loop of the form `for (var i = a; i < b; i += c)`");
            }
            Statement::Switch { selector, ref cases } => {
                self.push(Op::Switch, &[selector]);
                cases.iter().for_each(|case| self.case(case));
                self.push(Op::End, &[]);
            }
            Statement::Break => _ = self.push(Op::Jump("break"), &[]),
            Statement::Continue => _ = self.push(Op::Jump("continue"), &[]),
            Statement::Return { value: None } => _ = self.push(Op::Jump("return"), &[]),
            _ => {
                let (name, arguments, result) = effect(statement);
                let id = self.push(Op::Effect { name, has_result: result.is_some() }, &arguments);
                self.ids.extend(result.map(|result| (result, id)));
            }
        }
    }

    fn store(&mut self, pointer: Value, value: Value) {
        let target = self.id(pointer);
        assert!(self.kernel.root(target).is_some(), "the body of a `for` loop must not change its counter");
        // naga zeroes a variable that is declared in a loop, even if the next statement sets it.
        self.pop_if(|kernel, last| {
            let operands = &kernel[last].operands;
            kernel[last].op == Op::Store && operands[0] == target && matches!(kernel[operands[1]].op, Op::Zero(_))
        });
        self.push(Op::Store, &[pointer, value]);
    }

    /// Restores a `for` loop, which naga turns into a store and a `loop` that begins with a test.
    fn for_loop(&mut self, body: &Block, continuing: &Block) -> Option<()> {
        let [Statement::If { condition, .. }, Statement::Block(body)] = without_emits(body)[..] else { return None };
        let [&Statement::Store { pointer, value: next }] = without_emits(continuing)[..] else { return None };
        let applied_to_counter = |value: Value, expected| match self.function.expressions[value] {
            Expression::Binary { op, left, right } if op == expected => {
                (self.function.expressions[left] == Expression::Load { pointer }).then_some(right)
            }
            _ => None,
        };
        let end = applied_to_counter(*condition, BinaryOperator::Less)?;
        let step = applied_to_counter(next, BinaryOperator::Add)?;

        let counter = self.id(pointer);
        let first = self.pop_if(|kernel, last| kernel[last].op == Op::Store && kernel[last].operands[0] == counter)?;
        let operands = vec![self.kernel[first].operands[1], self.id(end), self.id(step)];
        let header = self.kernel.add(Op::For, operands);
        self.kernel.body.push(header);
        self.ids.insert(pointer, header);
        self.block(body);
        self.push(Op::End, &[]);
        Some(())
    }

    fn case(&mut self, case: &SwitchCase) {
        assert!(!case.fall_through, "a case must have a single value");
        let value = match case.value {
            SwitchValue::U32(value) => Some(Literal::U32(value)),
            SwitchValue::I32(value) => Some(Literal::I32(value)),
            SwitchValue::Default => None,
        };
        let operands = value.map(|value| self.kernel.add(Op::Literal(value), vec![])).into_iter().collect();
        let label = self.kernel.add(Op::Case, operands);
        self.kernel.body.push(label);
        self.block(&case.body);
        self.push(Op::End, &[]);
    }

    /// Computes `value` at this point of the body.
    fn emit(&mut self, value: Value) {
        let first_new = self.kernel.instructions.len();
        let id = self.id(value);
        let op = &self.kernel[id].op;
        let is_computed = op.is_pure() || matches!(op, Op::Effect { .. });
        if id >= first_new && is_computed && self.kernel.root(id).is_none() {
            self.kernel.body.push(id);
        }
    }

    fn id(&mut self, value: Value) -> Id {
        if let Some(&id) = self.ids.get(&value) {
            return id;
        }
        let id = self.expression(value);
        self.ids.insert(value, id);
        id
    }

    fn expression(&mut self, value: Value) -> Id {
        match self.function.expressions[value] {
            Expression::Literal(literal) => self.add(Op::Literal(literal), &[]),
            Expression::ZeroValue(ty) => self.add(Op::Zero(self.type_name(ty)), &[]),
            Expression::FunctionArgument(index) => self.kernel.builtins[index as usize],
            Expression::GlobalVariable(global) => self.kernel.globals[global.index()],
            Expression::LocalVariable(variable) => {
                let variable = &self.function.local_variables[variable];
                let initial = match variable.init {
                    Some(initial) => self.id(initial),
                    None => self.add(Op::Zero(self.type_name(variable.ty)), &[]),
                };
                self.add(Op::Variable { initial }, &[])
            }
            Expression::Access { base, index } => self.add(Op::Index, &[base, index]),
            Expression::AccessIndex { base, index } if self.is_vector(base) => self.add(Op::Lane(index), &[base]),
            Expression::AccessIndex { base, index } => {
                let operands = vec![self.id(base), self.add(Op::Literal(Literal::U32(index)), &[])];
                self.kernel.add(Op::Index, operands)
            }
            Expression::Load { pointer } if self.is_atomic(pointer) => {
                self.add(Op::Effect { name: "atomicLoad".into(), has_result: true }, &[pointer])
            }
            Expression::Load { pointer } => match self.id(pointer) {
                counter if self.kernel[counter].op == Op::For => counter,
                _ => self.add(Op::Load, &[pointer]),
            },
            Expression::Unary { op, expr } => self.add(Op::Unary(op), &[expr]),
            Expression::Binary { op, left, right } => self.add(Op::Binary(op), &[left, right]),
            Expression::Splat { value: part, .. } => self.add(Op::Construct(self.type_of(value)), &[part]),
            Expression::Compose { ref components, .. } => self.add(Op::Construct(self.type_of(value)), components),
            // CubeCL casts every index and every shift count, mostly to the type that it already has.
            Expression::As { expr, .. } if self.type_of(expr) == self.type_of(value) => self.id(expr),
            Expression::As { expr, convert: Some(_), .. } => self.add(Op::Convert(self.type_of(value)), &[expr]),
            Expression::As { expr, convert: None, .. } => self.add(Op::Bitcast(self.type_of(value)), &[expr]),
            Expression::Select { condition, accept, reject } => {
                self.add(Op::Function("select"), &[reject, accept, condition])
            }
            Expression::Relational { fun: RelationalFunction::All, argument } => {
                self.add(Op::Function("all"), &[argument])
            }
            Expression::Relational { fun: RelationalFunction::Any, argument } => {
                self.add(Op::Function("any"), &[argument])
            }
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let arguments: Vec<_> = [Some(arg), arg1, arg2, arg3].into_iter().flatten().collect();
                self.add(Op::Function(fun.try_to_wgsl().expect("a function of WGSL")), &arguments)
            }
            ref other => panic!("unsupported: {other:?}"),
        }
    }

    fn add(&mut self, op: Op, operands: &[Value]) -> Id {
        let operands = operands.iter().map(|&operand| self.id(operand)).collect();
        self.kernel.add(op, operands)
    }

    fn push(&mut self, op: Op, operands: &[Value]) -> Id {
        let id = self.add(op, operands);
        self.kernel.body.push(id);
        id
    }

    fn pop_if(&mut self, test: impl Fn(&Kernel, Id) -> bool) -> Option<Id> {
        let last = *self.kernel.body.last()?;
        if test(&self.kernel, last) { self.kernel.body.pop() } else { None }
    }

    fn type_name(&self, ty: Handle<naga::Type>) -> Type {
        self.module.to_ctx().type_to_string(ty)
    }

    fn type_of(&self, value: Value) -> Type {
        self.module.to_ctx().type_resolution_to_string(&self.types[value].ty)
    }

    fn is_atomic(&self, pointer: Value) -> bool {
        self.types[pointer].ty.inner_with(&self.module.types).is_atomic_pointer(&self.module.types)
    }

    /// Whether it is a vector, or points to one.
    fn is_vector(&self, value: Value) -> bool {
        let ty = &self.types[value].ty;
        let pointee = ty.inner_with(&self.module.types).pointer_base_type();
        matches!(pointee.as_ref().unwrap_or(ty).inner_with(&self.module.types), TypeInner::Vector { .. })
    }
}

fn without_emits(block: &Block) -> Vec<&Statement> {
    block.iter().filter(|statement| !matches!(statement, Statement::Emit(_))).collect()
}

/// The function, arguments and result of a barrier, an atomic or a subgroup operation.
fn effect(statement: &Statement) -> (String, Vec<Value>, Option<Value>) {
    match *statement {
        Statement::ControlBarrier(Barrier::WORK_GROUP) => ("workgroupBarrier".into(), vec![], None),
        Statement::ControlBarrier(Barrier::STORAGE) => ("storageBarrier".into(), vec![], None),
        Statement::WorkGroupUniformLoad { pointer, result } => {
            ("workgroupUniformLoad".into(), vec![pointer], Some(result))
        }
        Statement::Store { pointer, value } => ("atomicStore".into(), vec![pointer, value], None),
        Statement::Atomic { pointer, fun, value, result } => {
            let name = match fun {
                AtomicFunction::Add => "atomicAdd",
                AtomicFunction::Subtract => "atomicSub",
                AtomicFunction::And => "atomicAnd",
                AtomicFunction::ExclusiveOr => "atomicXor",
                AtomicFunction::InclusiveOr => "atomicOr",
                AtomicFunction::Min => "atomicMin",
                AtomicFunction::Max => "atomicMax",
                AtomicFunction::Exchange { compare: None } => "atomicExchange",
                AtomicFunction::Exchange { .. } => panic!("unsupported: {statement:?}"),
            };
            (name.into(), vec![pointer, value], result)
        }
        Statement::SubgroupCollectiveOperation { op, collective_op, argument, result } => {
            let scan = match collective_op {
                CollectiveOperation::Reduce => "",
                CollectiveOperation::InclusiveScan => "Inclusive",
                CollectiveOperation::ExclusiveScan => "Exclusive",
            };
            (format!("subgroup{scan}{op:?}"), vec![argument], Some(result))
        }
        Statement::SubgroupGather { mode, argument, result } => {
            let (name, lane) = match mode {
                GatherMode::Broadcast(lane) => ("subgroupBroadcast", lane),
                GatherMode::Shuffle(lane) => ("subgroupShuffle", lane),
                GatherMode::ShuffleDown(distance) => ("subgroupShuffleDown", distance),
                GatherMode::ShuffleUp(distance) => ("subgroupShuffleUp", distance),
                GatherMode::ShuffleXor(mask) => ("subgroupShuffleXor", mask),
                _ => panic!("unsupported: {statement:?}"),
            };
            (name.into(), vec![argument, lane], Some(result))
        }
        Statement::SubgroupBallot { result, predicate: Some(predicate) } => {
            ("subgroupBallot".into(), vec![predicate], Some(result))
        }
        _ => panic!("unsupported: {statement:?}"),
    }
}
