//! Fuses two elementwise steps into one pass.

use crate::codes::{DType, Function};
use crate::layout::{fold_all, refine, restride};
use crate::op::{Argument, Map, MapStep, Op, Operand, Output};
use crate::recording::program::Step;

pub fn absorb(producer: &Step, consumer: &Map, out: &Output) -> Option<Op> {
    let Op::Map(first) = &producer.op else { return None };
    let magnifies = !out.dtype.is_float() || consumer.steps.iter().any(|step| step.function.jumps());
    if first.domain != consumer.domain || !may_skip_store(first, producer.out.dtype, magnifies) {
        return None;
    }
    let shape = refine(&first.shape, &consumer.shape)?;
    let mut chain = Map::empty(shape, first.domain);
    append(&mut chain, first, &|_| None)?;
    let produced = Argument::Step(chain.steps.len() - 1);
    append(&mut chain, consumer, &|input| (input.value() == Some(producer.out.value)).then_some(produced))?;
    chain.shape = fold_all(&shape, &mut chain.inputs);
    Some(Op::Map(chain))
}

/// Storing as `dtype` must change nothing, or only round to f16. A cast asks for its rounding, so that is kept, and so
/// is one that the consumer `magnifies`, as an integer result, a comparison or a rounding does.
fn may_skip_store(map: &Map, dtype: DType, magnifies: bool) -> bool {
    let is_cast = map.steps.last().is_some_and(|step| step.function == Function::Identity);
    let is_truth = map.steps.last().is_some_and(|step| step.function.truth_table().is_some());
    dtype == map.domain || is_truth || dtype == DType::F16 && !is_cast && !magnifies
}

/// Adds the steps of `map` to `chain`, if they fit. `computed` gives the inputs that the chain already has as steps.
fn append(chain: &mut Map, map: &Map, computed: &dyn Fn(&Operand) -> Option<Argument>) -> Option<()> {
    let earlier_steps = chain.steps.len();
    for step in &map.steps {
        let mut arguments = step.arguments;
        for argument in &mut arguments {
            *argument = match *argument {
                Argument::Input(index) => match computed(&map.inputs[index]) {
                    Some(step) => step,
                    None => add_input(chain, &map.shape, &map.inputs[index])?,
                },
                Argument::Step(index) => Argument::Step(earlier_steps + index),
                number @ Argument::Number(_) => number,
            };
        }
        if chain.steps.try_push(MapStep { arguments, ..*step }).is_some() {
            return None;
        }
    }
    Some(())
}

/// Makes `input`, which has `shape`, an input of the chain, unless it is one already.
fn add_input(chain: &mut Map, shape: &[usize], input: &Operand) -> Option<Argument> {
    let input = Operand { strides: restride(shape, &input.strides, &chain.shape)?, ..*input };
    if !chain.inputs.contains(&input) && chain.inputs.try_push(input).is_some() {
        return None;
    }
    chain.inputs.iter().position(|other| *other == input).map(Argument::Input)
}
