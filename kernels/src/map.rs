//! Elementwise kernels. Each unit owns 16 bytes of the result, so narrow dtypes never share a word.

use cubecl::prelude::*;
use webgemm_abi::codes::{DType, MAX_MAP_INPUTS, MAX_MAP_STEPS};
use webgemm_abi::kernels::layout::table::MAX_VIEWS;
use webgemm_abi::kernels::{Access, STRIPE_UNITS, register};

use crate::arguments::{Map, MapArgument, MapChain, MapInputs, MapPass};
use crate::dtypes::{from_float, to_float};
use crate::functions::{Operands, apply};
use crate::grid::global_unit;
use crate::lanes::{U4, four, pack_bytes, pack_halves, push};

#[cube]
pub fn map(args: Map, out: &mut [U4]) {
    let pass = args.pass();
    let place = place_of_unit(pass);
    let shift = pass.result().packing_shift();
    let mut words = U4::new(0);
    for quad in 0..1u32 << shift {
        let at = locate_quad(pass, args.inputs(), ((place << shift) + quad) * 4);
        let operands = Operands {
            x: read_input(pass, args.inputs(), at, 0usize),
            y: read_input(pass, args.inputs(), at, 1usize),
            z: read_input(pass, args.inputs(), at, 2usize),
        };
        words = append(pass, words, apply(args.function(), pass.domain(), operands, false));
    }
    store_words(pass, out, place, words);
}

/// Every index of a register is an override, so a pipeline keeps only the values and steps that its chain uses.
#[cube]
pub fn map_chain(args: MapChain, out: &mut [U4], #[comptime] only_arithmetic: bool) {
    let pass = args.pass();
    let place = place_of_unit(pass);
    let shift = pass.result().packing_shift();
    let mut words = U4::new(0);
    for quad in 0..1u32 << shift {
        let mut registers = Array::<U4>::new(register::COUNT);
        #[unroll]
        for table in 0..comptime!(MAX_MAP_INPUTS.div_ceil(MAX_VIEWS)) {
            let inputs = args.inputs().at(table);
            // The inputs fill the tables in order, so a table whose first view is unused has none.
            if !inputs.views().at(0usize).access().is(Access::Constant) {
                let at = locate_quad(pass, inputs, ((place << shift) + quad) * 4);
                #[unroll]
                for view in 0..MAX_VIEWS {
                    let value = read_input(pass, inputs, at, view);
                    registers[comptime!(register::of_input(table * MAX_VIEWS + view))] = value;
                }
            }
        }
        // A shorter chain is padded with steps that copy the result of the one before.
        #[unroll]
        for index in 0..MAX_MAP_STEPS {
            let step = args.steps().at(index);
            let operands = Operands {
                x: read_argument(step.arguments().at(0usize), &mut registers),
                y: read_argument(step.arguments().at(1usize), &mut registers),
                z: read_argument(step.arguments().at(2usize), &mut registers),
            };
            registers[comptime!(register::of_step(index))] =
                apply(step.function(), pass.domain(), operands, only_arithmetic);
        }
        words = append(pass, words, registers[comptime!(register::of_step(MAX_MAP_STEPS - 1))]);
    }
    store_words(pass, out, place, words);
}

/// Which 16 bytes of the result are this unit's. A unit that has none ends here.
#[cube]
fn place_of_unit(pass: MapPass) -> u32 {
    let (unit, stripes) = (global_unit(), pass.stripes());
    if unit >= pass.units() {
        terminate!();
    }
    let mut place = unit;
    if stripes.are_used() {
        // Units are numbered across a stripe, then down its rows, then through the stripes and the planes.
        let width = comptime!(STRIPE_UNITS as u32);
        let (row, stripes_before) = (unit / width % stripes.rows(), unit / width / stripes.rows());
        let (plane, stripe) = (stripes_before / stripes.count(), stripes_before % stripes.count());
        let row_start = (plane * stripes.rows() + row) * stripes.row_length();
        // A row has the places that begin in it.
        let elements = 4u32 << pass.result().packing_shift();
        place = (row_start + elements - 1) / elements + stripe * width + unit % width;
        if place * elements >= row_start + stripes.row_length() {
            terminate!();
        }
    }
    place
}

#[cube]
fn read_argument(argument: MapArgument, registers: &mut Array<U4>) -> U4 {
    registers[register::NUMBER] = U4::new(argument.number());
    registers[argument.register() as usize]
}

/// Where the views of a table have each of four consecutive elements.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct QuadPlaces {
    first: U4,
    second: U4,
    third: U4,
    fourth: U4,
}

#[cube]
fn locate_quad(pass: MapPass, inputs: MapInputs, index: u32) -> QuadPlaces {
    let shape = inputs.shape();
    let first = shape.locate(index);
    let mut second = first + shape.steps();
    let mut third = second + shape.steps();
    let mut fourth = third + shape.steps();
    if !pass.whole_quads() {
        second = shape.locate(index + 1);
        third = shape.locate(index + 2);
        fourth = shape.locate(index + 3);
    }
    QuadPlaces { first, second, third, fourth }
}

/// Four elements of an input, in the domain.
#[cube]
fn read_input(pass: MapPass, inputs: MapInputs, at: QuadPlaces, #[comptime] index: usize) -> U4 {
    let view = inputs.views().at(index);
    let places = four::<u32>(view.pick(at.first), view.pick(at.second), view.pick(at.third), view.pick(at.fourth));
    let mut value = view.read(places);
    if pass.domain().is(DType::F32) {
        value = to_float(value, view.dtype());
    }
    value
}

/// Converts four results to their dtype, and packs them after `words`, which move toward the front to make room.
#[cube]
fn append(pass: MapPass, words: U4, results: U4) -> U4 {
    let mut value = results;
    if pass.domain().is(DType::F32) {
        value = from_float(results, pass.result());
    }
    let shift = pass.result().packing_shift();
    if shift == 1 {
        let halves = pack_halves(value);
        value = push(push(words, halves.extract(0usize)), halves.extract(1usize));
    } else if shift == 2 {
        value = push(words, pack_bytes(value));
    }
    value
}

#[cube]
fn store_words(pass: MapPass, out: &mut [U4], place: u32, words: U4) {
    let mut at = place;
    if pass.has_part() {
        at = pass.part().locate(place);
    }
    out[at as usize] = words;
}
