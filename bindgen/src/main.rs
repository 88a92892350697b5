//! `webgemm-bindgen MODULE FOLDER` writes the bound module, its JavaScript glue and their types.
//!
//! wasm-bindgen's own program does the same, but takes minutes longer to build, for the sake of its test runner.

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, module, folder] = std::env::args().collect::<Vec<_>>().try_into().map_err(|_| "give MODULE and FOLDER")?;
    Ok(Bindgen::new().input_path(module).web(true)?.typescript(true).omit_default_module_path(true).generate(folder)?)
}
