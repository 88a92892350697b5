//! A plan in the making: its dispatches and its temporaries.

use webgemm_abi::kernels::{GRID_WIDTH, UNITS};

use super::abilities::Abilities;
use super::arguments::{Argument, Encoder, Slice};
use crate::backend::Plan;
use crate::op::Value;
use crate::tuning::Choices;

/// It binds its parameters, then its inputs, then its output.
#[derive(Clone, Debug)]
pub struct Dispatch {
    pub shader: &'static str,
    /// Override `i` has `@id(i)`.
    pub overrides: Vec<u32>,
    /// The uniform block, which is whole quads.
    pub parameters: Vec<u32>,
    /// `None` binds a placeholder.
    pub inputs: Vec<Option<Value>>,
    /// Whether it also writes its last input, which is a cache.
    pub updates_last_input: bool,
    pub output: Value,
    /// Whether its parameters change as a cache grows, and so are not worth keeping.
    pub is_transient: bool,
    pub workgroups: [u32; 2],
    /// Its share of the operation's cost.
    pub cost: u64,
}

impl Dispatch {
    /// All that it binds, but for its parameters.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.inputs.iter().flatten().copied().chain([self.output])
    }

    /// The cache that it writes, if any.
    pub fn updated(&self) -> Option<Value> {
        self.inputs.last().copied().flatten().filter(|_| self.updates_last_input)
    }
}

pub struct Planner<'a> {
    pub abilities: &'a Abilities,
    pub choices: &'a Choices,
    /// The kernel that `ctx.profile` names. Unless it is set, that is the first shader.
    pub variant: Option<&'static str>,
    /// That of the whole operation.
    pub cost: u64,
    dispatches: Vec<Dispatch>,
    temporary_bytes: Vec<usize>,
}

impl<'a> Planner<'a> {
    pub fn new(abilities: &'a Abilities, choices: &'a Choices, cost: u64) -> Self {
        Self { abilities, choices, variant: None, cost, dispatches: Vec::new(), temporary_bytes: Vec::new() }
    }

    pub fn temporary(&mut self, words: usize) -> Value {
        self.temporary_bytes.push(words.saturating_mul(4));
        Value::Temporary(self.temporary_bytes.len() - 1)
    }

    /// The grid may have more than `workgroups`, so a kernel must check that it has work.
    pub fn dispatch(&mut self, shader: &'static str, arguments: &dyn Argument, output: Value, workgroups: usize) {
        let Encoder { overrides, parameters, inputs, .. } = Encoder::encode(arguments);
        let workgroups = [(workgroups as u32).min(GRID_WIDTH), (workgroups as u32).div_ceil(GRID_WIDTH)];
        self.variant.get_or_insert(shader);
        self.dispatches.push(Dispatch {
            shader,
            overrides,
            parameters,
            inputs,
            updates_last_input: false,
            output,
            is_transient: false,
            workgroups,
            cost: 0,
        });
    }

    /// As `dispatch`, for a kernel that also writes its last input.
    pub fn dispatch_updating(
        &mut self,
        shader: &'static str,
        arguments: &dyn Argument,
        output: Value,
        workgroups: usize,
    ) {
        self.dispatch(shader, arguments, output, workgroups);
        self.dispatches.last_mut().expect("just added").updates_last_input = true;
    }

    /// As `dispatch`, for a kernel whose units work alone.
    pub fn dispatch_units(&mut self, shader: &'static str, arguments: &dyn Argument, output: Value, units: usize) {
        self.dispatch(shader, arguments, output, units.div_ceil(UNITS));
    }

    /// Cuts tiles that have `cost` in all among as many dispatches as keep each short.
    pub fn slices(&self, tiles: usize, cost: u64) -> impl Iterator<Item = Slice> + use<> {
        let count = cost.div_ceil(self.abilities.profile.longest_dispatch()).clamp(1, tiles as u64);
        let each = tiles.div_ceil(count as usize);
        (0..tiles).step_by(each).map(move |first| Slice { first, end: tiles.min(first + each) })
    }

    pub fn finish(mut self, is_transient: bool) -> Plan<Dispatch> {
        let cost = self.cost;
        let share = cost / self.dispatches.len() as u64;
        self.dispatches.iter_mut().for_each(|dispatch| (dispatch.cost, dispatch.is_transient) = (share, is_transient));
        let variant = self.variant.unwrap_or_default();
        Plan { work: self.dispatches, temporaries: self.temporary_bytes, variant, cost, operations: 1 }
    }
}
