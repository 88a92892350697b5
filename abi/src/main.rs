//! Writes the tables that the TypeScript needs, as `codes.js` and `codes.d.ts` in the folder that it is given.

use std::path::PathBuf;

use webgemm_abi::codes::{
    Coordinates, DType, Function, Interpolation, Normalization, PadMode, Reduction, Rounding, Semiring,
};

fn codes_by_name<T: Copy>(names: &[(&str, T)], code: fn(T) -> u32) -> String {
    let entries: Vec<_> = names.iter().map(|&(name, item)| format!("'{name}': {}", code(item))).collect();
    format!("{{ {} }}", entries.join(", "))
}

fn activations() -> String {
    let activations = Function::ALL.iter().filter(|function| function.is_activation());
    format!("{:?}", activations.map(|function| function.name()).collect::<Vec<_>>())
}

/// Those of tensors, indexed by code.
fn dtypes() -> String {
    let dtypes: Vec<_> = DType::ALL.iter().copied().filter(|dtype| dtype.is_for_tensors()).collect();
    assert!(DType::ALL.starts_with(&dtypes), "the dtypes of tensors come first");
    let row = |dtype: &DType| format!("{{ name: '{dtype}', bytes: {}, array: '{}' }}", dtype.size(), dtype.row().array);
    format!("[{}]", dtypes.iter().map(row).collect::<Vec<_>>().join(", "))
}

fn main() -> std::io::Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).expect("a folder"));
    let tables = [
        ("FUNCTIONS", codes_by_name(Function::NAMES, Function::code)),
        ("REDUCTIONS", codes_by_name(Reduction::NAMES, Reduction::code)),
        ("NORMALIZATIONS", codes_by_name(Normalization::NAMES, Normalization::code)),
        ("SEMIRINGS", codes_by_name(Semiring::NAMES, Semiring::code)),
        ("PAD_MODES", codes_by_name(PadMode::NAMES, PadMode::code)),
        ("INTERPOLATIONS", codes_by_name(Interpolation::NAMES, Interpolation::code)),
        ("COORDINATES", codes_by_name(Coordinates::NAMES, Coordinates::code)),
        ("ROUNDINGS", codes_by_name(Rounding::NAMES, Rounding::code)),
        ("ACTIVATIONS", activations()),
        ("DTYPES", dtypes()),
    ];
    // Each literal is also its own type.
    let values = tables.each_ref().map(|(name, literal)| format!("export const {name} = {literal};\n"));
    let types = tables.each_ref().map(|(name, literal)| format!("export const {name}: {literal};\n"));
    std::fs::write(folder.join("codes.js"), values.concat())?;
    std::fs::write(folder.join("codes.d.ts"), types.concat())
}
