//! Finds the pairs that may fuse: an elementwise step, and an earlier step whose result only it reads.

use crate::layout::row_major;
use crate::op::{Map, Op, Operand, Output};
use crate::recording::program::{Program, Step};

/// One operation that does the work of `producer` and then that of `consumer`, whose result is `out`, if there is one.
pub type Absorb = fn(producer: &Step, consumer: &Map, out: &Output) -> Option<Op>;

/// Delaying a step keeps its inputs alive. Over this many steps, that does not add up to much.
const SHORT_DELAY: usize = 8;

pub fn fuse(program: &mut Program, absorb: Absorb) {
    let mut pass = Pass {
        absorb,
        steps: Vec::with_capacity(program.steps.len()),
        slot_bytes: &program.slot_bytes,
        readers: program.count_readers(),
        last_writers: vec![None; program.slot_bytes.len()],
    };
    std::mem::take(&mut program.steps).into_iter().for_each(|step| pass.add(step));
    program.steps = pass.steps.into_iter().flatten().collect();
}

struct Pass<'a> {
    absorb: Absorb,
    /// The steps so far. One that is fused into another leaves a gap.
    steps: Vec<Option<Step>>,
    slot_bytes: &'a [usize],
    readers: Vec<usize>,
    /// For each slot, the index of the step after which it is complete.
    last_writers: Vec<Option<usize>>,
}

struct Fusion {
    op: Op,
    /// The indices of the producer, and of the fused step.
    producer: usize,
    place: usize,
}

impl Pass<'_> {
    /// Adds a step, fused with as many of its producers as it can take in.
    fn add(&mut self, mut step: Step) {
        let mut place = self.steps.len();
        self.steps.push(None);
        while let Some(fusion) = self.find(&step, place) {
            let mut producer = self.steps[fusion.producer].take().expect("just found");
            producer.read_slots().into_iter().chain(step.read_slots()).for_each(|slot| self.readers[slot] -= 1);
            producer.labels.append(&mut step.labels);
            (step, place) = (Step { op: fusion.op, out: step.out, labels: producer.labels }, fusion.place);
            step.read_slots().into_iter().for_each(|slot| self.readers[slot] += 1);
        }
        let last_writer = &mut self.last_writers[step.written_slot()];
        *last_writer = Some(place).max(*last_writer);
        self.steps[place] = Some(step);
    }

    /// The latest of its producers can take a consumer in where it stands, since all the other inputs exist by then.
    /// An earlier one must be delayed to the consumer's `place`.
    fn find(&self, consumer: &Step, place: usize) -> Option<Fusion> {
        let Op::Map(map) = &consumer.op else { return None };
        let producers = || map.inputs.iter().filter_map(|input| self.last_writers[input.value()?.slot()?]);
        let latest = producers().max()?;
        if let Some(op) = self.join(latest, map, &consumer.out) {
            return Some(Fusion { op, producer: latest, place: latest });
        }
        let mut earlier = producers().filter(|&producer| producer != latest && self.may_delay(producer, place));
        earlier.find_map(|producer| Some(Fusion { op: self.join(producer, map, &consumer.out)?, producer, place }))
    }

    /// The operation of the step at `index` and then `map`, if that alone reads its result, in order.
    fn join(&self, index: usize, map: &Map, out: &Output) -> Option<Op> {
        let producer = self.steps[index].as_ref()?;
        let reads = map.inputs.iter().filter(|input| input.value() == Some(producer.out.value));
        let is_sole_reader =
            reads.filter(|input| reads_in_order(map, input)).count() == self.readers[producer.written_slot()];
        if !is_sole_reader || producer.out.part.is_some() || producer.out.len != out.len {
            return None;
        }
        (self.absorb)(producer, map, out)
    }

    /// A long delay must not keep more memory alive than the step's own result would.
    fn may_delay(&self, index: usize, place: usize) -> bool {
        let is_light = |step: &Step| {
            let input_bytes = step.read_slots().into_iter().map(|slot| self.slot_bytes[slot]);
            input_bytes.fold(0, usize::saturating_add) <= self.slot_bytes[step.written_slot()]
        };
        place - index <= SHORT_DELAY || self.steps[index].as_ref().is_some_and(is_light)
    }
}

/// Whether element i of the map reads element i of the input's value.
fn reads_in_order(map: &Map, input: &Operand) -> bool {
    let dense = row_major(&map.shape);
    input.offset == 0 && (0..dense.len()).all(|axis| map.shape[axis] == 1 || input.strides[axis] == dense[axis])
}
