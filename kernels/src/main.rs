//! Compiles each variant of each kernel to WGSL, with no GPU present. Usage: webgemm-kernels OUT_DIR
//!
//! It writes `shaders.txt`, which has a line for each: its name, its number of inputs, a mask of its flags, and its text.
//! Beside it goes each text as CubeCL emitted it, for reading.
#![expect(clippy::manual_div_ceil, reason = "a kernel's arithmetic is emitted as it is written")]

#[expect(dead_code, reason = "the planner uses the rest")]
#[path = "../../src/gpu/abi.rs"]
mod abi;
#[expect(dead_code, reason = "the library uses the rest")]
#[path = "../../src/codes.rs"]
mod codes;
mod direct;
mod epilogue;
mod finish;
mod integer;
mod map;
mod math;
mod minify;
mod moves;
mod normalize;
mod read;
mod reduce;
mod right;
mod slide;
mod team;
mod tile;
mod top_k;

use cubecl::prelude::*;
use cubecl::{Compiler, wgpu::WgslCompiler};
use rayon::prelude::*;
use read::U4;

/// Expands a kernel with its flags, parameters, named inputs, an output of the given element, and comptime arguments.
macro_rules! compile {
    ($module:ident::$kernel:ident, $units:expr, [$($input:ident),*] -> $element:ty $(, $comptime:expr)*) => { Box::new(move || {
        let dimensions = *CubeDim::new_1d($units as u32);
        let settings = KernelSettings::new(dimensions, ExecutionMode::Unchecked, AddressType::U32).kernel_name("main");
        let (mut builder, buffer) = (KernelBuilder::new(settings), BufferCompilationArg { inplace: None });
        let flags = <[u32] as LaunchArg>::expand(&buffer, &mut builder);
        let parameters = <[U4] as LaunchArg>::expand(&buffer, &mut builder);
        $(let $input = <[U4] as LaunchArg>::expand(&buffer, &mut builder);)*
        let mut out = <[$element] as LaunchArg>::expand(&buffer, &mut builder);
        $module::$kernel::expand(&builder.scope, &flags, &parameters, $(&$input,)* &mut out $(, $comptime)*);
        let shader = WgslCompiler.compile(builder.build(), &Default::default()).expect(stringify!($kernel));
        (shader.to_string(), [$(stringify!($input)),*].len())
    }) };
}

/// Gives a shader's text as CubeCL emits it, and its number of inputs.
type Emit = Box<dyn Fn() -> (String, usize) + Sync>;

fn shaders() -> Vec<(&'static str, Emit)> {
    let units = abi::UNITS;
    let mut all: Vec<(_, Emit)> = vec![
        ("map", compile!(map::map, units, [a, b, c] -> U4)),
        ("gather", compile!(moves::gather, units, [x, indices] -> u32)),
        ("embedding", compile!(moves::embedding, units, [ids, weights] -> u32)),
        ("slide", compile!(slide::slide, units, [x, filter, bias] -> u32)),
        ("sort", compile!(top_k::sort, units, [x] -> u32)),
        ("merge", compile!(top_k::merge, units, [x] -> u32)),
        ("reduce", compile!(reduce::reduce, units, [x] -> u32, false)),
        ("reduce-subgroups", compile!(reduce::reduce, units, [x] -> u32, true)),
        ("normalize", compile!(normalize::normalize, units, [x, scale, bias] -> u32, false)),
        ("normalize-subgroups", compile!(normalize::normalize, units, [x, scale, bias] -> u32, true)),
        ("add-splits", compile!(epilogue::add_splits, units, [partials, unused, c, bias] -> u32)),
    ];
    for &variant in abi::DIRECTS {
        all.push((variant.name, compile!(direct::direct, variant.units, [a, b, c, bias] -> u32, variant)));
    }
    for &tile in abi::TILES {
        let units = tile.units[0] * tile.units[1];
        all.push((tile.name, compile!(tile::tiled, units, [a, b, c, bias] -> u32, tile)));
        all.push((tile.quad_shader, compile!(tile::tiled, units, [a, b, c, bias] -> U4, tile)));
    }
    for &tile in abi::INTEGER_TILES {
        let units = tile.side * tile.side;
        all.push((
            tile.name,
            compile!(integer::integer, units, [a, b, a_zero, b_zero, bias, factor, term] -> u32, tile),
        ));
    }
    all
}

fn main() -> std::io::Result<()> {
    let directory = std::path::PathBuf::from(std::env::args().nth(1).expect("usage: webgemm-kernels OUT_DIR"));
    std::fs::create_dir_all(&directory)?;
    let line = |(name, emit): &(&str, Emit)| {
        let (emitted, inputs) = emit();
        std::fs::write(directory.join(format!("{name}.wgsl")), &emitted)?;
        let (text, flags) = finish::finish(&emitted);
        Ok(format!("{name} {inputs} {flags} {text}\n"))
    };
    let lines: String = shaders().par_iter().map(line).collect::<std::io::Result<_>>()?;
    std::fs::write(directory.join("shaders.txt"), lines)
}
