//! Compiles each variant of each kernel to WGSL, with no GPU present. Usage: webgemm-kernels OUT_DIR
//!
//! It writes `shaders.txt`, which has a line for each: its name and its text. The module embeds that as
//! `shaders.lzma`. Beside them goes each text as CubeCL emitted it, for reading.
//! `WEBGEMM_MINIFY=0` turns minifying off.
//!
//! [`shaders`] lists the kernels, and `webgemm_abi::kernels` declares what each takes. [`moves`] has the simplest.
#![expect(
    clippy::manual_div_ceil,
    clippy::manual_is_multiple_of,
    reason = "a kernel's arithmetic is emitted as it is written"
)]

mod angles;
mod arguments;
mod attention;
mod choice;
mod depthwise;
mod division;
mod dtypes;
mod functions;
mod grid;
mod lanes;
mod map;
mod math;
mod moves;
mod norm;
mod product;
mod reduce;
mod reducer;
mod resample;
mod rope;
mod row;
mod scan;
mod shaders;
mod softmax;
mod team;
mod top_k;
mod view;
mod wgsl;
mod window;

use std::io::Write;

use lzma_rust2::{LzmaOptions, LzmaWriter};
use rayon::prelude::*;
use shaders::{Emitted, Shader};
use webgemm_abi::kernels::shader::{ROUND_ROWS, ROUNDED_GEMV};
use webgemm_abi::kernels::variants::{INTEGER_GEMVS, INTEGER_TILES, ROUNDED_TILE};

fn main() -> std::io::Result<()> {
    let directory = std::path::PathBuf::from(std::env::args().nth(1).expect("usage: webgemm-kernels OUT_DIR"));
    std::fs::create_dir_all(&directory)?;
    let minify = !std::env::var("WEBGEMM_MINIFY").is_ok_and(|setting| setting == "0");
    let line = |Shader { name, emit }: &Shader| {
        let Emitted { text, overrides, parameter_quads } = emit();
        std::fs::write(directory.join(format!("{name}.wgsl")), &text)?;
        let interface = wgsl::Interface { overrides: &overrides, parameter_quads };
        let finished = wgsl::finish(&text, &interface, minify);
        let wants_dot = [ROUND_ROWS, ROUNDED_GEMV, ROUNDED_TILE.name].contains(name)
            || INTEGER_TILES.iter().any(|tile| tile.name == *name && tile.packed_dot)
            || INTEGER_GEMVS.iter().any(|gemv| gemv.name == *name && gemv.packed_dot);
        assert_eq!(finished.contains("dot4I8Packed"), wants_dot, "whether {name} has the packed dot product");
        Ok(format!("{name} {finished}\n"))
    };
    let lines: String = shaders::all().par_iter().map(line).collect::<std::io::Result<_>>()?;
    std::fs::write(directory.join("shaders.lzma"), compress(&lines)?)?;
    std::fs::write(directory.join("shaders.txt"), lines)
}

/// The shaders repeat each other from further apart than a server's gzip looks back, which would leave nearly three
/// times as much to download.
fn compress(text: &str) -> std::io::Result<Vec<u8>> {
    let options = LzmaOptions { dict_size: 1 << 20, pb: 0, nice_len: 273, ..LzmaOptions::with_preset(9) };
    let mut writer = LzmaWriter::new_use_header(Vec::new(), &options, Some(text.len() as u64))?;
    writer.write_all(text.as_bytes())?;
    writer.finish()
}
