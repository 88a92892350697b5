//! The kernels' side of the declarations in `webgemm_abi::kernels`: a handle for each struct, with a method for each
//! field. A method reads its field where it is called, so a parameter takes no register until it is needed.
#![expect(dead_code, reason = "CubeCL makes an expanded twin of each handle, and only its fields are read")]

use cubecl::intrinsic;
use cubecl::ir::ExpandValue;
use cubecl::prelude::*;
use webgemm_abi::kernels::layout::{Layout, table};

use crate::choice::{Choice, ChoiceExpand, Enum};
use crate::lanes::U4;
use crate::wgsl::FIRST_LENGTH_PLACEHOLDER;

/// Gives a kernel's arguments their places. Its first two buffers stand for the overrides and the uniform block.
pub struct Binder {
    pub builder: KernelBuilder,
    pub override_names: Vec<String>,
    pub layout: Layout,
    pub inputs: usize,
    overrides: ExpandValue,
    parameters: ExpandValue,
}

impl Binder {
    pub fn new(mut builder: KernelBuilder) -> Self {
        let overrides = add_buffer::<u32>(&mut builder).expand;
        let parameters = add_buffer::<U4>(&mut builder).expand;
        Self { builder, override_names: Vec::new(), layout: Layout::default(), inputs: 0, overrides, parameters }
    }

    fn add_override(&mut self, name: &str) -> Word {
        self.override_names.push(name.into());
        Word { buffer: self.overrides, index: self.override_names.len() - 1 }
    }
}

pub fn add_buffer<T: CubePrimitive>(builder: &mut KernelBuilder) -> NativeExpand<[T]> {
    <[T] as LaunchArg>::expand(&BufferCompilationArg { inplace: None }, builder)
}

/// A type that a field can be declared with.
pub trait Argument: 'static {
    /// What the kernel gets.
    type Value: CubeType;
    /// Where the field lies.
    type Place: Copy;

    fn bind(binder: &mut Binder, name: &str) -> Self::Place;
    fn read(place: Self::Place, scope: &Scope) -> <Self::Value as CubeType>::ExpandType;
}

#[derive(Clone, Copy)]
pub struct Word {
    buffer: ExpandValue,
    index: usize,
}

#[cube]
fn item<T: CubePrimitive>(buffer: &[T], index: usize) -> T {
    buffer[index]
}

#[cube]
fn set_item<T: CubePrimitive>(buffer: &mut [T], index: usize, value: T) {
    buffer[index] = value;
}

#[cube]
fn parameter<T: Scalar>(parameters: &[U4], #[comptime] index: usize) -> T {
    T::reinterpret(parameters[comptime!(index / 4)].extract(comptime!(index % 4)))
}

macro_rules! parameters {
    ($($declared:ty => $value:ty),*) => {$(
        impl Argument for $declared {
            type Value = $value;
            type Place = Word;

            fn bind(binder: &mut Binder, _: &str) -> Word {
                Word { buffer: binder.parameters, index: binder.layout.add_word() }
            }

            fn read(word: Word, scope: &Scope) -> NativeExpand<$value> {
                parameter::expand::<$value>(scope, &word.buffer.into(), word.index)
            }
        }
    )*};
}

parameters!(usize => u32, u32 => u32, i32 => i32, f32 => f32);

/// A number that is an override.
pub struct Override;

#[cube]
fn is_set(word: u32) -> bool {
    word != 0
}

macro_rules! overrides {
    ($($declared:ty => $value:ty, by $convert:expr;)*) => {$(
        impl Argument for $declared {
            type Value = $value;
            type Place = Word;

            fn bind(binder: &mut Binder, name: &str) -> Word {
                binder.add_override(name)
            }

            fn read(word: Word, scope: &Scope) -> <$value as CubeType>::ExpandType {
                ($convert)(scope, item::expand::<u32>(scope, &word.buffer.into(), word.index.into()))
            }
        }
    )*};
}

overrides! {
    Override => u32, by |_, word| word;
    bool => bool, by is_set::expand;
}

/// The items of an array field.
#[derive(CubeType)]
pub struct List<T: Argument> {
    #[cube(comptime)]
    places: Vec<T::Place>,
}

#[cube]
impl<T: Argument> List<T> {
    pub fn at(&self, #[comptime] index: usize) -> T::Value {
        intrinsic!(|scope| T::read(self.places[index], scope))
    }
}

impl<T: Argument, const N: usize> Argument for [T; N] {
    type Value = List<T>;
    type Place = [T::Place; N];

    fn bind(binder: &mut Binder, name: &str) -> Self::Place {
        std::array::from_fn(|index| T::bind(binder, &format!("{name}_{index}")))
    }

    fn read(places: Self::Place, _: &Scope) -> ListExpand<T> {
        ListExpand { places: places.to_vec() }
    }
}

/// Defines a type that holds only places, so that passing it around emits no code.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident { $($field:ident: $place:ty,)* } |$binder:ident, $path:pat_param| $bind:expr) => {
        $(#[$doc])*
        #[derive(CubeType, Clone, Copy)]
        #[expand(derive(Clone, Copy))]
        pub struct $name {
            $(#[cube(comptime)] $field: $place,)*
        }

        impl Argument for $name {
            type Value = Self;
            type Place = <Self as CubeType>::ExpandType;

            fn bind($binder: &mut Binder, $path: &str) -> Self::Place {
                let ($($field,)*) = $bind;
                Self::Place { $($field,)* }
            }

            fn read(place: Self::Place, _: &Scope) -> Self::Place {
                place
            }
        }
    };
}

handle! {
    /// An input, as quads of words.
    Buffer { quads: ExpandValue, }
    |binder, _| {
        binder.inputs += 1;
        (add_buffer::<U4>(&mut binder.builder).expand,)
    }
}

#[cube]
impl Buffer {
    pub fn quad(self, index: u32) -> U4 {
        let index = index as usize;
        intrinsic!(|scope| item::expand::<U4>(scope, &self.quads.into(), index))
    }

    /// Only for the input that a dispatch updates.
    pub fn store(self, index: u32, quad: U4) {
        let index = index as usize;
        intrinsic!(|scope| set_item::expand::<U4>(scope, &mut self.quads.into(), index, quad))
    }

    pub fn word(self, index: u32) -> u32 {
        self.quad(index / 4).extract_dynamic((index % 4) as usize)
    }
}

handle! {
    /// Some engines clear workgroup memory on one unit, a word at a time, so a pipeline has only what it uses.
    SharedLength { word: Word, }
    |binder, name| (binder.add_override(name),)
}

#[cube]
impl SharedLength {
    pub fn get(self) -> u32 {
        intrinsic!(|scope| Override::read(self.word, scope))
    }

    /// An array of this length.
    pub fn allocate<T: CubePrimitive>(self) -> Shared<[T]> {
        Shared::<[T]>::new_slice(comptime!(FIRST_LENGTH_PLACEHOLDER + self.word.index))
    }
}

handle! {
    /// The outer axes of up to three views. Its methods give a lane for each view, which `View::pick` takes out.
    Axes { parameters: ExpandValue, first_quad: usize, }
    |binder, _| (binder.parameters, binder.layout.add_table())
}

#[cube]
impl Axes {
    fn quad(self, index: usize) -> U4 {
        let index = index + comptime!(self.first_quad);
        intrinsic!(|scope| item::expand::<U4>(scope, &self.parameters.into(), index))
    }

    /// Where the views are at `index` of the outer axes. The outermost needs no division.
    pub fn locate(self, index: u32) -> U4 {
        let mut at = self.quad(table::OFFSETS);
        let mut rest = index;
        let outermost = self.quad(table::OFFSETS).extract(table::EXTENT_LANE);
        for axis in 0..outermost {
            let strides = self.quad(table::OUTER_STRIDES + axis as usize);
            let quotient = rest / strides.extract(table::EXTENT_LANE);
            at += strides * U4::new(rest - quotient * strides.extract(table::EXTENT_LANE));
            rest = quotient;
        }
        at + self.quad(table::OUTER_STRIDES + outermost as usize) * U4::new(rest)
    }

    pub fn steps(self) -> U4 {
        self.quad(table::STEPS)
    }

    /// Where the views have the element at `row` and `column` of the planes that begin at `starts`.
    pub fn in_plane(self, starts: U4, row: u32, column: u32) -> U4 {
        starts + self.quad(table::ROW_STEPS) * U4::new(row) + self.steps() * U4::new(column)
    }
}

handle! {
    /// One view's lane of a table.
    Strides { axes: AxesExpand, lane: usize, }
    |binder, _| {
        let (first_quad, lane) = binder.layout.add_lane();
        (AxesExpand { parameters: binder.parameters, first_quad }, lane)
    }
}

#[cube]
impl Strides {
    fn axes(self) -> Axes {
        intrinsic!(|_| self.axes)
    }

    pub fn pick(self, lanes: U4) -> u32 {
        lanes.extract(comptime!(self.lane))
    }

    pub fn offset(self) -> u32 {
        self.pick(self.axes().quad(table::OFFSETS))
    }

    /// Where the view is at `index` of its one outer axis.
    pub fn start_of(self, index: u32) -> u32 {
        self.offset() + index * self.pick(self.axes().quad(table::OUTER_STRIDES))
    }

    pub fn step(self) -> u32 {
        self.pick(self.axes().steps())
    }

    pub fn row_step(self) -> u32 {
        self.pick(self.axes().quad(table::ROW_STEPS))
    }
}

/// The name of a field's override, such as `product_a_dtype`.
fn join(path: &str, field: &str) -> String {
    if path.is_empty() { field.into() } else { format!("{path}_{field}") }
}

macro_rules! declare {
    (
        enums { $($enum:ident),* }
        $($(#[$doc:meta])* struct $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*
    ) => {
        $(impl Enum for $enum {
            const ALL: &[Self] = $enum::ALL;

            fn code(self) -> u32 {
                $enum::code(self)
            }
        })*

        overrides! { $($enum => Choice<$enum>, by |_, code| ChoiceExpand::from(code);)* }

        $(
            handle! {
                $(#[$doc])*
                $name { $($field: <$type as Argument>::Place,)* }
                |binder, path| {
                    let start = binder.layout.quads();
                    let places = ($(<$type>::bind(binder, &join(path, stringify!($field))),)*);
                    binder.layout.end_struct(start);
                    places
                }
            }

            #[cube]
            impl $name {
                $(
                    $(#[$field_doc])*
                    pub fn $field(self) -> <$type as Argument>::Value {
                        intrinsic!(|scope| <$type as Argument>::read(self.$field, scope))
                    }
                )*
            }
        )*
    };
}

webgemm_abi::kernel_arguments!(declare);
