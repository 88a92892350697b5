//! Gives the numbers and the partial results of a map their registers.

use tinyvec::ArrayVec;

use super::streak::Update;
use crate::codes::{DType, Function, MAX_MAP_STEPS};
use crate::op::{Argument, MapStep};

/// The steps of a map, with a register for each number and partial result. A register is a block of the scratch.
#[derive(Clone, Debug, Default)]
pub struct Expression {
    pub steps: ArrayVec<[Step; MAX_MAP_STEPS]>,
    /// The contents of the first registers.
    pub numbers: ArrayVec<[u32; MAX_MAP_STEPS * Function::MAX_ARITY]>,
    pub registers: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub function: Function,
    pub arguments: [Place; Function::MAX_ARITY],
    /// The register that it fills. There is none if its result is held, or is the map's.
    pub result: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Input(u8),
    Register(u8),
    /// The result of the step before, which a streak never stores.
    Held,
}

impl Default for Step {
    fn default() -> Self {
        Self { function: Function::Identity, arguments: [Place::Input(0); Function::MAX_ARITY], result: None }
    }
}

impl Step {
    /// For a step of a streak: what it does to the held value, and its other argument. A streak starts by holding the
    /// first argument of its first step.
    pub fn as_update(&self) -> (Update, Place) {
        let position = usize::from(self.arguments[1] == Place::Held);
        (Update::of(self.function, position).expect("a step of a streak"), self.arguments[1 - position])
    }
}

impl Expression {
    pub fn new(steps: &[MapStep], domain: DType) -> Self {
        let mut expression = Self::default();
        for &argument in steps.iter().flat_map(|step| &step.arguments) {
            if let Argument::Number(bits) = argument
                && !expression.numbers.contains(&bits)
            {
                expression.numbers.push(bits);
            }
        }
        expression.registers = expression.numbers.len();

        let is_held = if domain == DType::F32 { held_results(steps) } else { [false; MAX_MAP_STEPS] };
        let last_reader = last_readers(steps, &is_held);
        for (i, step) in steps.iter().enumerate() {
            let mut compiled = Step { function: step.function, ..Step::default() };
            for (place, &argument) in compiled.arguments.iter_mut().zip(&step.arguments) {
                *place = expression.place_of(argument);
            }
            if i + 1 < steps.len() && !is_held[i] {
                compiled.result = Some(expression.free_register(&last_reader));
            }
            expression.steps.push(compiled);
        }
        expression
    }

    fn place_of(&self, argument: Argument) -> Place {
        match argument {
            Argument::Input(input) => Place::Input(input as u8),
            Argument::Step(earlier) => self.steps[earlier].result.map_or(Place::Held, Place::Register),
            Argument::Number(bits) => Place::Register(self.numbers.iter().take_while(|&&x| x != bits).count() as u8),
        }
    }

    /// The first register that neither the next step nor a later one reads. Reusing them keeps a chain in the cache.
    fn free_register(&mut self, last_reader: &[usize]) -> u8 {
        let live = || self.steps.iter().zip(last_reader).filter(|entry| *entry.1 >= self.steps.len());
        let mut register = self.numbers.len() as u8;
        while live().any(|(step, _)| step.result == Some(register)) {
            register += 1;
        }
        self.registers = self.registers.max(usize::from(register) + 1);
        register
    }
}

/// A result is held if its step and the next are both updates, and nothing else reads it.
fn held_results(steps: &[MapStep]) -> [bool; MAX_MAP_STEPS] {
    let mut is_held = [false; MAX_MAP_STEPS];
    for (i, [step, next]) in steps.array_windows().enumerate() {
        let is_result = |argument: &Argument| *argument == Argument::Step(i);
        let reads = steps.iter().flat_map(|step| &step.arguments).filter(|argument| is_result(argument)).count();
        let next_update = next.arguments.iter().position(is_result).and_then(|at| Update::of(next.function, at));
        is_held[i] = reads == 1 && next_update.is_some() && Update::of(step.function, 0).is_some();
    }
    is_held
}

/// The last step that reads each step's result. The steps of a streak run together, so they count as its last one.
fn last_readers(steps: &[MapStep], is_held: &[bool]) -> [usize; MAX_MAP_STEPS] {
    let mut last_reader = [0; MAX_MAP_STEPS];
    for (i, step) in steps.iter().enumerate() {
        for &argument in &step.arguments {
            if let Argument::Step(earlier) = argument {
                last_reader[earlier] = i + is_held[i..].iter().take_while(|&&held| held).count();
            }
        }
    }
    last_reader
}

#[cfg(test)]
mod tests {
    use super::*;
    use Argument::{Input, Number, Step as Earlier};

    /// The register that each step but the last fills, and how many there are, for a chain of sums.
    fn registers(sums: &[[Argument; 2]]) -> (Vec<u8>, usize) {
        let sum = |pair: &[Argument; 2]| MapStep { function: Function::Add, arguments: pair.iter().copied().collect() };
        let expression = Expression::new(&sums.iter().map(sum).collect::<Vec<_>>(), DType::I32);
        (expression.steps[..sums.len() - 1].iter().filter_map(|step| step.result).collect(), expression.registers)
    }

    #[test]
    fn a_register_is_reused_once_its_readers_have_run() {
        let x = Input(0);
        assert_eq!(registers(&[[x, x]]), (vec![], 0));
        assert_eq!(registers(&[[x, x], [Earlier(0), x], [Earlier(1), x], [Earlier(2), x]]), (vec![0, 1, 0], 2));
        assert_eq!(
            registers(&[[x, x], [Earlier(0), x], [Earlier(1), x], [Earlier(2), Earlier(0)]]),
            (vec![0, 1, 2], 3)
        );
    }

    #[test]
    fn cheap_steps_make_a_streak_whose_arguments_outlive_it() {
        use Function::{Add, Div, Exp, Neg, Sub};
        let x = Input(0);
        let chain: [(_, &[_]); 8] = [
            (Exp, &[x]),
            (Neg, &[Earlier(0)]),
            (Sub, &[x, Earlier(1)]),
            (Add, &[Earlier(2), x]),
            (Div, &[x, Earlier(3)]),
            (Neg, &[Earlier(4)]),
            (Add, &[Earlier(5), Earlier(5)]),
            (Exp, &[Earlier(6)]),
        ];
        let steps =
            chain.map(|(function, arguments)| MapStep { function, arguments: arguments.iter().copied().collect() });
        let steps = Expression::new(&steps, DType::F32).steps;
        let results: Vec<_> = steps.iter().map(|step| step.result).collect();
        assert_eq!(results, [Some(0), None, None, Some(1), None, Some(0), Some(1), None]);
        assert_eq!(steps[2].as_update(), (Update::SubFrom, Place::Input(0)));
    }

    #[test]
    fn equal_numbers_share_a_register() {
        assert_eq!(
            registers(&[[Input(0), Number(5)], [Earlier(0), Number(7)], [Earlier(1), Number(5)]]),
            (vec![2, 3], 4)
        );
    }
}
