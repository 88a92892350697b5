//! The planner's side of the declarations in `webgemm_abi::kernels`: a struct to fill for each, and how it is encoded.

use webgemm_abi::kernels::MAX_INPUTS;
use webgemm_abi::kernels::layout::{Layout, MAX_PARAMETER_WORDS, table};

use crate::op::{Dims, MAX_RANK, Value};

const _: () = assert!(MAX_RANK <= table::MAX_OUTER_AXES);

/// Enough that planning seldom reallocates.
const USUAL_OVERRIDES: usize = 48;

/// A kernel's arguments, as WebGPU takes them.
pub struct Encoder {
    pub overrides: Vec<u32>,
    pub parameters: Vec<u32>,
    pub inputs: Vec<Option<Value>>,
    layout: Layout,
    /// The extents of the latest table's axes.
    axes: Dims,
}

impl Encoder {
    pub fn encode(arguments: &dyn Argument) -> Self {
        let (overrides, parameters) = (Vec::with_capacity(USUAL_OVERRIDES), vec![0; MAX_PARAMETER_WORDS]);
        let inputs = Vec::with_capacity(MAX_INPUTS);
        let mut encoder = Self { overrides, parameters, inputs, layout: Layout::default(), axes: Dims::new() };
        arguments.encode(&mut encoder);
        encoder.parameters.truncate(4 * encoder.layout.quads());
        encoder
    }

    fn quads(&mut self) -> &mut [[u32; 4]] {
        self.parameters.as_chunks_mut().0
    }

    fn add_word(&mut self, word: u32) {
        self.parameters[self.layout.add_word()] = word;
    }
}

/// A type that a field can be declared with.
pub trait Argument {
    fn encode(&self, encoder: &mut Encoder);
}

macro_rules! arguments {
    ($($type:ty => |$value:ident, $encoder:ident| $body:expr;)*) => {$(
        impl Argument for $type {
            fn encode(&self, $encoder: &mut Encoder) {
                let $value = self;
                $body
            }
        }
    )*};
}

/// An input. Without a value, a placeholder is bound.
pub struct Buffer(pub Option<Value>);

/// A number that is an override.
pub struct Override(pub usize);

/// The length of an array in workgroup memory, which is at least 1.
pub struct SharedLength(pub usize);

arguments! {
    usize => |value, encoder| encoder.add_word(*value as u32);
    u32 => |value, encoder| encoder.add_word(*value);
    i32 => |value, encoder| encoder.add_word(value.cast_unsigned());
    f32 => |value, encoder| encoder.add_word(value.to_bits());
    bool => |value, encoder| encoder.overrides.push(u32::from(*value));
    Override => |value, encoder| encoder.overrides.push(value.0 as u32);
    SharedLength => |length, encoder| encoder.overrides.push(length.0 as u32);
    Buffer => |buffer, encoder| encoder.inputs.push(buffer.0);
}

impl<T: Argument, const N: usize> Argument for [T; N] {
    fn encode(&self, encoder: &mut Encoder) {
        self.iter().for_each(|item| item.encode(encoder));
    }
}

/// The extents of the leading axes of the views that follow.
pub struct Axes(pub Dims);

/// The axes that a table lists, innermost first. Those of extent 1 would only cost the kernel a division.
fn listed_axes(extents: &[usize]) -> impl Iterator<Item = usize> {
    (0..extents.len()).rev().filter(|&axis| extents[axis] > 1)
}

impl Argument for Axes {
    fn encode(&self, encoder: &mut Encoder) {
        encoder.axes = self.0;
        let first_quad = encoder.layout.add_table();
        let quads = &mut encoder.quads()[first_quad..];
        for (index, axis) in listed_axes(&self.0).enumerate() {
            quads[table::OUTER_STRIDES + index][table::EXTENT_LANE] = self.0[axis] as u32;
            quads[table::OFFSETS][table::EXTENT_LANE] = index as u32;
        }
    }
}

pub struct Strides {
    /// Or the bits of a constant.
    pub offset: u32,
    /// Those that are missing are 0.
    pub strides: Dims,
}

impl Argument for Strides {
    fn encode(&self, encoder: &mut Encoder) {
        let ((first_quad, lane), axes) = (encoder.layout.add_lane(), encoder.axes);
        let quads = &mut encoder.quads()[first_quad..];
        quads[table::OFFSETS][lane] = self.offset;
        for (quad, &stride) in [table::STEPS, table::ROW_STEPS].into_iter().zip(self.strides.iter().rev()) {
            quads[quad][lane] = stride as u32;
        }
        for (index, axis) in listed_axes(&axes).enumerate() {
            quads[table::OUTER_STRIDES + index][lane] = self.strides.get(axis).map_or(0, |&stride| stride as u32);
        }
    }
}

macro_rules! declare {
    (
        enums { $($enum:ident),* }
        $($(#[$doc:meta])* struct $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*
    ) => {
        arguments! { $($enum => |value, encoder| encoder.overrides.push(value.code());)* }

        $(
            $(#[$doc])*
            pub struct $name {
                $($(#[$field_doc])* pub $field: $type,)*
            }

            impl Argument for $name {
                fn encode(&self, encoder: &mut Encoder) {
                    $(self.$field.encode(encoder);)*
                }
            }
        )*
    };
}

webgemm_abi::kernel_arguments!(declare);
