//! The list of shaders: each kernel, in each of its variants.

use cubecl::prelude::*;
use cubecl::{Compiler, wgpu::WgslCompiler};
use webgemm_abi::kernels::attention::TILE_UNITS;
use webgemm_abi::kernels::layout::MAX_PARAMETER_WORDS;
use webgemm_abi::kernels::variants::{DIRECTS, INTEGER_GEMVS, INTEGER_TILES, MODEST_TILE, ROUNDED_TILE, TILES};
use webgemm_abi::kernels::{MAX_INPUTS, UNITS, shader};

use crate::arguments::{self, Argument, Binder, add_buffer};
use crate::attention::{append, merge, rows, step, tile as attention_tile};
use crate::lanes::U4;
use crate::product::{direct, epilogue, integer_gemv, integer_tile, rounded_tile, rounding, staged_gemv, tile};
use crate::{depthwise, map, moves, norm, reduce, resample, rope, scan, softmax, top_k};

pub struct Shader {
    pub name: &'static str,
    pub emit: Box<dyn Fn() -> Emitted + Sync>,
}

/// A shader as CubeCL emits it, and what its first two buffers stand for.
pub struct Emitted {
    pub text: String,
    pub overrides: Vec<String>,
    pub parameter_quads: usize,
}

/// A kernel that takes the arguments `A`, and an output of `Element`.
fn emit<A: Argument, Element: CubePrimitive>(
    units: usize,
    kernel: impl FnOnce(&Scope, A::Place, &mut NativeExpand<[Element]>),
) -> Emitted {
    let settings = KernelSettings::new(*CubeDim::new_1d(units as u32), ExecutionMode::Unchecked, AddressType::U32);
    let mut binder = Binder::new(KernelBuilder::new(settings.kernel_name("main")));
    let arguments = A::bind(&mut binder, "");
    let name = std::any::type_name::<A>();
    assert!(binder.inputs <= MAX_INPUTS, "{name} has {} inputs", binder.inputs);
    assert!(4 * binder.layout.quads() <= MAX_PARAMETER_WORDS, "{name} has too many parameters");
    let mut out = add_buffer::<Element>(&mut binder.builder);
    kernel(&binder.builder.scope, arguments, &mut out);
    let compiled = WgslCompiler.compile(binder.builder.build(), &Default::default()).expect("a valid kernel");
    Emitted { text: compiled.to_string(), overrides: binder.override_names, parameter_quads: binder.layout.quads() }
}

/// Takes a name, the units of a workgroup, and a kernel with its struct of arguments, its comptime arguments and the
/// element of its output.
macro_rules! shader {
    ($name:expr, $units:expr, $module:ident::$kernel:ident($arguments:ident $(, $comptime:expr)*) -> $element:ty) => {
        Shader {
            name: $name,
            emit: Box::new(move || {
                emit::<arguments::$arguments, $element>($units, |scope, arguments, out| {
                    $module::$kernel::expand(scope, arguments, out $(, $comptime)*)
                })
            }),
        }
    };
}

pub fn all() -> Vec<Shader> {
    let mut all = vec![
        shader!(shader::MAP, UNITS, map::map(Map) -> U4),
        shader!(shader::MAP_CHAIN, UNITS, map::map_chain(MapChain, false) -> U4),
        shader!(shader::ARITHMETIC_CHAIN, UNITS, map::map_chain(MapChain, true) -> U4),
        shader!(shader::COPY_TO_PART, UNITS, moves::copy_to_part(CopyToPart) -> u32),
        shader!(shader::GATHER, UNITS, moves::gather(Gather) -> u32),
        shader!(shader::SCATTER, UNITS, moves::scatter(Scatter) -> u32),
        shader!(shader::SCAN, UNITS, scan::scan(Scan) -> u32),
        shader!(shader::ROPE, UNITS, rope::rope(Rope) -> u32),
        shader!(shader::APPEND, UNITS, append::append(Append) -> u32),
        shader!(shader::ATTENTION_TILE, TILE_UNITS, attention_tile::tile(MaskedAttention) -> u32),
        shader!(shader::ATTENTION_ROWS, UNITS, rows::rows(MaskedAttention) -> u32),
        shader!(shader::DECODING_STEP, UNITS, step::step(DecodingStep) -> u32),
        shader!(shader::MERGE_SPLITS, UNITS, merge::merge_splits(MergeSplits) -> u32),
        shader!(shader::EMBEDDING, UNITS, moves::embedding(Embedding) -> u32),
        shader!(shader::DEPTHWISE, UNITS, depthwise::depthwise(Depthwise) -> u32),
        shader!(shader::RESAMPLE, UNITS, resample::resample(Resample) -> u32),
        shader!(shader::SORT, UNITS, top_k::sort(Sort) -> u32),
        shader!(shader::MERGE, UNITS, top_k::merge(Merge) -> u32),
        shader!(shader::ADD_SPLITS, UNITS, epilogue::add_splits(AddSplits) -> u32),
    ];
    for subgroups in [false, true] {
        all.push(shader!(shader::REDUCE.name(subgroups), UNITS, reduce::reduce(Reduce, subgroups) -> u32));
        all.push(shader!(shader::SOFTMAX.name(subgroups), UNITS, softmax::softmax(Softmax, subgroups) -> u32));
        all.push(shader!(shader::NORM.name(subgroups), UNITS, norm::norm(Norm, subgroups) -> u32));
    }
    for &variant in DIRECTS {
        all.push(shader!(variant.name, variant.units, direct::direct(DirectProduct, variant) -> u32));
    }
    all.push(shader!(shader::EXTREME_TILE, MODEST_TILE.units(), tile::tiled(TiledProduct, MODEST_TILE, true) -> u32));
    for &variant in TILES {
        let units = variant.units();
        all.push(shader!(variant.name, units, tile::tiled(TiledProduct, variant, false) -> u32));
        all.push(shader!(variant.quad_shader, units, tile::tiled(TiledProduct, variant, false) -> U4));
    }
    for &variant in INTEGER_TILES {
        all.push(shader!(variant.name, variant.units(), integer_tile::integer_tile(IntegerProduct, variant) -> u32));
    }
    for &variant in INTEGER_GEMVS {
        all.push(shader!(variant.name, UNITS, integer_gemv::integer_gemv(IntegerGemv, variant.packed_dot) -> u32));
    }
    all.push(shader!(shader::ROUND_ROWS, UNITS, rounding::round_rows(RoundRows) -> U4));
    all.push(shader!(shader::ROUNDED_GEMV, UNITS, staged_gemv::staged_gemv(StagedGemv, true) -> u32));
    all.push(shader!(shader::STAGED_GEMV, UNITS, staged_gemv::staged_gemv(StagedGemv, false) -> u32));
    all.push(shader!(ROUNDED_TILE.name, ROUNDED_TILE.units(), rounded_tile::rounded_tile(RoundedProduct, ROUNDED_TILE) -> u32));
    all
}
