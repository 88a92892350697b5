//! The step after emission. It supplies what CubeCL cannot say, and leaves the logic of each kernel as it is:
//!
//! - the first buffer, of flags, becomes `override` constants;
//! - the second, of parameters, becomes a uniform block;
//! - the placeholder for `dot4I8Packed` becomes that, and subgroups are enabled where they are used.

use regex::{Captures, Regex};

use crate::abi::PARAMETER_QUADS;
use crate::minify::minify;

/// The text for browsers, and a mask of the flags that it declares.
pub fn finish(emitted: &str) -> (String, u32) {
    let pattern = |source: &str| Regex::new(source).expect("a valid pattern");
    // The lengths of the buffers, which unchecked kernels never read.
    let text = pattern(r"(?m)^.*\binfo_st\b.*\n").replace_all(emitted, "");
    let bindings = pattern(r"(?m)^@group\(0\) @binding\((\d+)\) var<(.+?)> (\w+): (.+);\n");
    let mut flag_buffer = String::new();
    let text = bindings.replace_all(&text, |found: &Captures| {
        let (index, space, name, kind) = (found[1].parse::<usize>().expect("digits"), &found[2], &found[3], &found[4]);
        match index {
            0 => {
                flag_buffer = name.into();
                String::new()
            }
            1 => format!("@group(0) @binding(0) var<uniform> {name}: array<vec4<u32>, {PARAMETER_QUADS}>;\n"),
            _ => format!("@group(0) @binding({}) var<{space}> {name}: {kind};\n", index - 1),
        }
    });
    let placeholder = pattern(r"let v\d+ = (v\d+) \^ (v\d+);\nlet (v\d+) = reverseBits\(v\d+\);");
    let text = placeholder.replace_all(&text, "let $3 = bitcast<u32>(dot4I8Packed($1, $2));");
    assert!(!text.contains("reverseBits"), "a placeholder is not in its expected form");
    let text = minify(&text.replace(&format!("&{flag_buffer};"), "&FLAGS;"));

    let mut mask = 0;
    let text = pattern(r"FLAGS\[(\d)u\]").replace_all(&text, |found: &Captures| {
        mask |= 1 << found[1].parse::<u32>().expect("a digit");
        format!("L{}", &found[1])
    });
    assert!(!text.contains("FLAGS") && !text.contains("info_var"), "flags must be read at constant indices");
    let used = || (0..10).filter(|flag| mask >> flag & 1 == 1);
    // Through a `let`, no expression is an override-expression, which engines evaluate under stricter rules.
    let locals: String = used().map(|flag| format!("let L{flag}=O{flag};")).collect();
    let text = pattern(r"fn main\([^{]*\{").replace(&text, |found: &Captures| format!("{}{locals}", &found[0]));

    let mut head = String::new();
    if text.contains("subgroup") {
        head += "enable subgroups;";
    }
    if text.contains("dot4I8Packed") {
        head += "requires packed_4x8_integer_dot_product;";
    }
    head.extend(used().map(|flag| format!("override O{flag}:u32;")));
    (head + &text, mask)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_become_overrides_and_parameters_a_uniform() {
        let emitted = "@group(0) @binding(2) var<storage, read_write> v3: array<u32>;
@group(0) @binding(1) var<storage, read> v2: array<vec4<u32>>;
@group(0) @binding(0) var<storage, read> v1: array<u32>;
struct info_st { static_meta: array<u32, 6> }
@group(0) @binding(3) var<storage, read> info_var: info_st;
fn main() {
let v4 = &v1;
let v5 = u32(3);
let v6 = &(*v4)[v5];
let v7 = *v6;
let v8 = subgroupAdd(v7);
let v9 = &v3;
let v10 = &(*v9)[v5];
*v10 = v8;
}";
        let (text, mask) = finish(emitted);
        assert_eq!(mask, 8);
        assert!(text.starts_with("enable subgroups;override O3:u32;"), "{text}");
        assert!(
            text.contains("@binding(0)var<uniform>b:") && text.contains("@binding(1)var<storage,read_write>a:"),
            "{text}"
        );
        assert!(text.ends_with("fn main(){let L3=O3;let c=subgroupAdd(L3);a[3u]=c;}"), "{text}");
    }
}
