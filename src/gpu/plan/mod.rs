//! Planning: which shader, flags, parameters and grid serve an `Op`. It is pure, and knows nothing of wgpu.

mod elements;
mod product;
mod rows;

use tinyvec::ArrayVec;

use super::abi::{MAX_FLAGS, NAMED_WORDS, PARAMETER_QUADS, TABLE_QUADS, UNITS, access, word};
use crate::op::{BufferId, Op, Operand, Output, Source, Window};
use crate::tuning::{Choices, Class, Family};

/// WebGPU's default limit on storage buffers.
pub const MAX_BINDINGS: usize = 8;

pub struct Abilities {
    pub max_buffer_bytes: usize,
    pub shared_bytes: usize,
    /// The least size of a subgroup, or 0 if there are none.
    pub subgroup_size: usize,
    pub packed_dot: bool,
    /// Whether it is of the kind that the large tiles were timed on. Others get modest ones until they are tuned.
    pub large: bool,
}

impl Abilities {
    /// About how many units it takes to keep the GPU busy.
    fn busy_units(&self) -> usize {
        if self.large { 1 << 17 } else { 1 << 14 }
    }
}

pub fn variants(abilities: &Abilities, class: Class) -> Vec<&'static str> {
    match class.family() {
        Family::Product => product::float_variants(abilities).map(|variant| variant.name()).collect(),
        Family::Integer => product::integer_variants(abilities).map(|tile| tile.name).collect(),
        Family::Reduce => rows::variants(abilities).map(|variant| variant.name).collect(),
    }
}

#[derive(Clone, Copy, Default)]
pub enum Binding {
    #[default]
    None,
    Buffer(BufferId),
    Temporary(usize),
}

pub struct Dispatch {
    pub shader: &'static str,
    pub flags: [u32; MAX_FLAGS],
    /// The inputs, then the output.
    pub bindings: ArrayVec<[Binding; MAX_BINDINGS]>,
    pub workgroups: usize,
    words: [u32; PARAMETER_QUADS * 4],
    words_used: usize,
}

impl Dispatch {
    fn new(shader: &'static str) -> Self {
        let (flags, bindings) = Default::default();
        Self { shader, flags, bindings, workgroups: 0, words: [0; _], words_used: NAMED_WORDS }
    }

    pub fn parameters(&self) -> &[u32] {
        &self.words[..self.words_used]
    }

    fn set(&mut self, words: &[(usize, usize)]) {
        words.iter().for_each(|&(index, value)| self.words[index] = value as u32);
    }

    fn set_window(&mut self, window: &Window) {
        let Window { image, size, strides, dilations, before, output } = *window;
        let pairs = [image, size, strides, dilations, before, output];
        self.words[word::window::IMAGE..]
            .iter_mut()
            .zip(pairs.as_flattened())
            .for_each(|(to, &from)| *to = from as u32);
    }

    /// Binds the next input. Its fours run along the axis `along`, or are taken anywhere if there is none.
    fn read(&mut self, x: &Operand, along: Option<usize>) {
        let aligned = |axis| {
            x.offset.is_multiple_of(4) && x.strides.iter().enumerate().all(|(i, stride)| i == axis || stride % 4 == 0)
        };
        let how = match (x.source, along.map(|axis| (axis, x.strides[axis]))) {
            (Source::Constant(_), _) => access::CONSTANT,
            (_, Some((_, 0))) => access::SAME,
            (_, Some((axis, 1))) if aligned(axis) => access::ALIGNED,
            _ => access::SCATTERED,
        };
        self.bind(
            if let Source::Buffer(buffer) = x.source { Binding::Buffer(buffer) } else { Binding::None },
            how + x.dtype as u32,
        );
    }

    /// Binds the next input, whose fours run along its last axis.
    fn read_rows(&mut self, x: &Operand) {
        self.read(x, Some(x.strides.len() - 1));
    }

    /// Binds the next input, of which one element is read at a time.
    fn read_singly(&mut self, x: &Operand) {
        self.read(&Operand { strides: crate::tensor::dims(&[0]), ..*x }, Some(0));
    }

    fn bind(&mut self, binding: Binding, access: u32) {
        self.flags[self.bindings.len()] = access;
        self.bindings.push(binding);
    }

    /// Fills a table for operands whose leading axes are `outer`.
    fn table(&mut self, table: usize, outer: &[usize], operands: &[Operand]) {
        let start = NAMED_WORDS + table * TABLE_QUADS * 4;
        let quads = self.words[start..].as_chunks_mut::<4>().0;
        let axes = || (0..outer.len()).rev().filter(|&axis| outer[axis] > 1).zip(3..);
        for (lane, x) in operands.iter().enumerate() {
            quads[0][lane] = if let Source::Constant(bits) = x.source { bits } else { x.offset as u32 };
            x.strides.iter().rev().zip(&mut quads[1..3]).for_each(|(&stride, quad)| quad[lane] = stride as u32);
            axes().for_each(|(axis, quad)| quads[quad][lane] = x.strides[axis] as u32);
        }
        axes().for_each(|(axis, quad)| quads[quad][3] = outer[axis] as u32);
        quads[0][3] = axes().count() as u32;
        self.words_used = self.words_used.max(start + 4 * (3 + axes().count()));
    }
}

pub struct Planner<'a> {
    abilities: &'a Abilities,
    choices: &'a Choices,
    dispatches: Vec<Dispatch>,
    /// The bytes of each temporary.
    temporaries: Vec<usize>,
}

impl<'a> Planner<'a> {
    pub fn new(abilities: &'a Abilities, choices: &'a Choices) -> Self {
        Self { abilities, choices, dispatches: Vec::new(), temporaries: Vec::new() }
    }

    pub fn plan(&mut self, op: &Op, out: Output) {
        let result = Binding::Buffer(out.buffer);
        match op {
            Op::Map(op) => elements::map(self, op, out),
            Op::Reduce(op) => rows::reduce(self, op, result),
            Op::Normalize(op) => rows::normalize(self, op, result),
            Op::TopK(op) => rows::top_k(self, op, result),
            Op::Product(op) => product::plan(self, op, out),
            Op::Slide(op) => elements::slide(self, op, result),
            Op::Gather(op) => elements::gather(self, op, out),
            Op::Concat(parts) => parts.iter().for_each(|part| elements::insert(self, part, result)),
            Op::Embedding(op) => elements::embedding(self, op, out),
        }
    }

    pub fn finish(self) -> (Vec<Dispatch>, Vec<usize>) {
        (self.dispatches, self.temporaries)
    }

    fn temporary(&mut self, words: usize) -> Binding {
        self.temporaries.push(words.saturating_mul(4));
        Binding::Temporary(self.temporaries.len() - 1)
    }

    /// Adds a dispatch for `count` pieces of work, of which a workgroup takes `per_workgroup`.
    fn launch(&mut self, mut dispatch: Dispatch, out: Binding, count: usize, per_workgroup: usize) {
        dispatch.set(&[(word::COUNT, count)]);
        dispatch.bindings.push(out);
        dispatch.workgroups = dispatch.workgroups.max(1) * count.div_ceil(per_workgroup);
        self.dispatches.push(dispatch);
    }

    fn launch_units(&mut self, dispatch: Dispatch, out: Binding, count: usize) {
        self.launch(dispatch, out, count, UNITS);
    }
}

fn log2(power_of_two: usize) -> usize {
    power_of_two.trailing_zeros() as usize
}
