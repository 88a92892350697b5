//! Turns the WGSL that CubeCL emits into the text that browsers get. `finish` lists the steps.

mod inline;
mod interface;
mod kernel;
mod names;
mod parse;
mod pin;
mod print;
#[cfg(test)]
mod tests;
mod variables;

use naga::valid::ValidationFlags;

pub use interface::{FIRST_LENGTH_PLACEHOLDER, Interface};

/// The shader as one line of text. Without `minify`, each computed value keeps its own `let` in its original place.
///
/// Panics if `emitted` does not fit `interface`, or if the result is not valid WGSL.
pub fn finish(emitted: &str, interface: &Interface, minify: bool) -> String {
    let mut kernel = parse::parse(emitted);
    interface.apply(&mut kernel);
    pin::pin_operands(&mut kernel);
    if minify {
        inline::inline_constants(&mut kernel);
        inline::drop_unused(&mut kernel);
    }
    variables::declare(&mut kernel);
    if minify {
        inline::inline_single_uses(&mut kernel);
    }
    let text = print::print(&kernel, minify);
    parse::validate(&text, ValidationFlags::all());
    // Browsers require this directive, and naga rejects it.
    if kernel.uses_subgroups() { format!("enable subgroups;{text}") } else { text }
}
