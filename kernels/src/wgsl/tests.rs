//! Small kernels through `finish`, which also checks that each result is valid.

use super::{FIRST_LENGTH_PLACEHOLDER, Interface, finish};

/// A kernel laid out as CubeCL's are. When minified, `parameters` is `A`, `out` is `C`, `tile` is `D`, `count` is `E`,
/// and `a` and `b` keep their names.
fn finished(body: &str, minify: bool) -> String {
    let emitted = format!(
        "var<workgroup> tile: array<u32, 4>;
        var<workgroup> count: atomic<u32>;
        var<workgroup> sized: array<vec4<u32>, {}>;
        @group(0) @binding(2) var<storage, read_write> out: array<u32>;
        @group(0) @binding(1) var<storage, read> parameters: array<vec4<u32>>;
        @group(0) @binding(0) var<storage, read> overrides: array<u32>;
        struct info_st {{ static_meta: array<u32, 3> }}
        @group(0) @binding(3) var<storage, read> info_var: info_st;
        @compute @workgroup_size(64, 1, 1)
        fn main(@builtin(local_invocation_index) a: u32, @builtin(workgroup_id) b: vec3<u32>) {{ {body} return; }}",
        FIRST_LENGTH_PLACEHOLDER + 1
    );
    finish(&emitted, &Interface { overrides: &["x_dtype".into(), "filter".into()], parameter_quads: 2 }, minify)
}

/// Checks the minified statements of each body, and that it is also valid unminified.
#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (body, expected) in cases {
        finished(body, false);
        let text = finished(body, true);
        assert_eq!(text.split_once("let L1=O1;").and_then(|(_, rest)| rest.strip_suffix('}')), Some(*expected));
    }
}

#[test]
fn the_first_buffers_become_overrides_and_a_uniform() {
    let text = finished("out[a] = overrides[1] + parameters[1].y;", true);
    let bindings = "@id(0)override O0:u32;@id(1)override O1:u32;@group(0)@binding(0)var<uniform>A:array<U,2>;\
                    @group(0)@binding(1)var<storage,read_write>C:array<u32>;var<workgroup>";
    assert!(text.contains(bindings) && text.ends_with("{let L0=O0;let L1=O1;C[a]=L1+A[1u].y;}"), "{text}");
    assert!(!text.contains("info") && !text.contains("enable") && !text.contains("requires"), "{text}");
}

#[test]
fn an_array_may_have_the_length_of_an_override() {
    let text = finished("out[0] = sized[a].x + tile[a];", true);
    assert!(text.contains("var<workgroup>D:array<u32,4>;") && text.contains("var<workgroup>G:array<U,O1>;"), "{text}");
}

#[test]
fn a_placeholder_becomes_the_conversion_of_f16() {
    check(&[("out[0] = countOneBits(a);", "C[0u]=bitcast<u32>(unpack2x16float(a).y);")]);
}

#[test]
fn extensions_are_declared_where_they_are_used() {
    assert!(finished("out[0] = subgroupAdd(a);", true).starts_with("enable subgroups;"));
    let text = finished("out[0] = reverseBits(a ^ b.x);", true);
    assert!(
        text.starts_with("requires packed_4x8") && text.ends_with("=bitcast<u32>(dot4I8Packed(a,b.x));}"),
        "{text}"
    );
}

#[test]
#[should_panic(expected = "constant indices")]
fn an_override_at_a_computed_index_is_refused() {
    finished("out[0] = overrides[a];", true);
}

#[test]
#[should_panic(expected = "override 2 is read")]
fn an_override_without_a_name_is_refused() {
    finished("out[0] = overrides[2];", true);
}

#[test]
#[should_panic(expected = "lengths of its buffers")]
fn reading_a_length_is_refused() {
    finished("out[0] = info_var.static_meta[0];", true);
}

#[test]
#[should_panic(expected = "a placeholder must be")]
fn a_broken_placeholder_is_refused() {
    finished("out[0] = reverseBits(a);", true);
}

#[test]
fn unminified_values_stay_where_they_are() {
    let text = finished("let unused = a * a; let x = overrides[0] + a; if a == 0u { out[0] = x; }", false);
    let (_, body) = text.split_once("let x_dtype_value=x_dtype_override;let filter_value=filter_override;").unwrap();
    let body = body.replace(|c: char| c.is_ascii_digit(), "");
    assert_eq!(body, "let v=v*v;let v=x_dtype_value+v;let v=v==u;if v{global[u]=v;}}");
}

#[test]
fn brackets_keep_the_order_of_operations() {
    check(&[
        ("out[0] = (a - a) * a;", "C[0u]=(a-a)*a;"),
        ("out[0] = (a - a) - (a * a) - (a - a);", "C[0u]=a-a-a*a-(a-a);"),
        ("out[0] = (a * a) / (a % a);", "C[0u]=a*a/(a%a);"),
        ("out[0] = ((a & a) & a) | ((a + a) << a);", "C[0u]=(a&a&a)|((a+a)<<a);"),
        ("out[0] = (b + b).x + (~b).y + ~(a + a);", "C[0u]=(b+b).x+(~b).y+~(a+a);"),
        ("out[0] = u32(-(-f32(a)) - -1.0);", "C[0u]=u32(-(-f32(a))-(-1f));"),
        ("let p = a < 1u; let q = a > 2u; let r = p || q; out[0] = u32(r);", "C[0u]=u32((a<1u)||(a>2u));"),
        ("let p = a < 1u; let q = a > 2u; let r = p && q; out[0] = u32(!r);", "C[0u]=u32(!((a<1u)&&(a>2u)));"),
    ]);
}

#[test]
fn a_comparison_never_opens_a_template_list() {
    check(&[
        ("out[0] = u32(select((a < a), (a > a), (a < a)));", "C[0u]=u32(select((a<a),a>a,a<a));"),
        ("out[0] = u32(a < (a >> a));", "C[0u]=u32(a<(a>>a));"),
    ]);
}

#[test]
fn a_load_stays_before_a_store_to_what_it_reads() {
    check(&[
        ("var v = a; let x = v; v = 1u; out[0] = x;", "var c=a;let d=c;c=1u;C[0u]=d;"),
        ("let x = out[0]; out[a] = 1u; out[1] = x;", "let c=C[0u];C[a]=1u;C[1u]=c;"),
        ("let x = out[0] + 1u; out[a] = 1u; out[1] = x;", "let c=C[0u]+1u;C[a]=1u;C[1u]=c;"),
        ("let x = out[0]; tile[a] = 1u; out[1] = x;", "D[a]=1u;C[1u]=C[0u];"),
        ("var v = a; let p = &out[v]; v = 1u; *p = a;", "var c=a;let d=c;c=1u;C[d]=a;"),
        ("let p = &out[tile[0]]; *p = *p + a;", "let c=D[0u];C[c]=C[c]+a;"),
    ]);
}

#[test]
fn nothing_passes_a_barrier_or_an_atomic() {
    check(&[
        ("let x = tile[0]; workgroupBarrier(); out[0] = x;", "let c=D[0u];workgroupBarrier();C[0u]=c;"),
        ("let x = tile[0]; let y = atomicAdd(&count, a); out[0] = x;", "let c=D[0u];let d=atomicAdd(&E,a);C[0u]=c;"),
        ("let x = atomicLoad(&count); atomicStore(&count, x);", "let c=atomicLoad(&E);atomicStore(&E,c);"),
        ("let x = subgroupAdd(a); if a == 0u { out[0] = x; }", "let c=subgroupAdd(a);if a==0u{C[0u]=c;}"),
    ]);
}

#[test]
fn arithmetic_enters_a_branch_and_a_load_does_not() {
    check(&[
        ("let x = a * a; if a == 0u { out[0] = x; }", "if a==0u{C[0u]=a*a;}"),
        ("let x = tile[0]; if a == 0u { out[0] = x; }", "let c=D[0u];if a==0u{C[0u]=c;}"),
    ]);
}

#[test]
fn loops_keep_their_form_and_gain_no_work() {
    check(&[
        ("let x = a * a; loop { out[0] = x; break; }", "let c=a*a;loop{C[0u]=c;break;}"),
        (
            "let n = a * a; for (var i = a; i < n; i += 1u) { out[u32(i)] = i; }",
            "let c=a*a;for(var d=a;d<c;d+=1u){C[d]=d;}",
        ),
        (
            "let n = parameters[0].x; for (var i = a; i < n; i += 1u) { for (var j = a; j < 9u; j += 1u) { out[j] = n; } }",
            "let c=A[0u].x;for(var d=a;d<c;d+=1u){for(var e=a;e<9u;e+=1u){C[e]=c;}}",
        ),
    ]);
}

#[test]
fn unused_values_are_dropped() {
    check(&[("let q = parameters[1]; let x = q[0]; let unused = q[1] + a; out[x] = x;", "let c=A[1u].x;C[c]=c;")]);
}

#[test]
fn variables_are_declared_in_the_innermost_block() {
    check(&[
        ("if a == 0u { var v: u32; v = a; out[0] = v; }", "if a==0u{var c=a;C[0u]=c;}"),
        (
            "var v = 7u; if a == 0u { out[0] = a; } else { v = a; } out[0] = v;",
            "var c=7u;if a==0u{C[0u]=a;}else{c=a;}C[0u]=c;",
        ),
        ("var v: u32; loop { v = v + a; break; }", "var c=u32();loop{c=c+a;break;}"),
        ("loop { var v: u32; v = v + a; break; }", "loop{var c=u32();c=c+a;break;}"),
        ("loop { var v: u32; v = a; out[0] = v; break; }", "loop{var c=a;C[0u]=c;break;}"),
        (
            "var v: u32; switch a { case 1: { v = a; } default: { out[0] = v; } }",
            "var c=u32();switch a{case 1u{c=a;}default{C[0u]=c;}}",
        ),
    ]);
}

#[test]
fn names_are_reused_from_block_to_block() {
    check(&[(
        "if a == 0u { let x = a + a; out[x] = x; } else { let y = a + a; out[y] = y; }",
        "if a==0u{let c=a+a;C[c]=c;}else{let c=a+a;C[c]=c;}",
    )]);
}

#[test]
fn no_const_expression_can_fail() {
    check(&[
        ("let x = 0x7f800000u; out[0] = u32(bitcast<f32>(x));", "let c=2139095040u;C[0u]=u32(bitcast<f32>(c));"),
        ("let x = 1u; let y = vec4<u32>(x); out[0] = (y - y).x;", "let c=U(1u);C[0u]=(c-U(1u)).x;"),
        ("let x = 24i; out[0] = a >> u32(x);", "C[0u]=a>>u32(24i);"),
        ("out[0] = u32(max(i32(a), i32(-2147483648)));", "C[0u]=u32(max(i32(a),i32(-2147483648)));"),
        ("out[0] = u32(min(f32(a), 0x1.fffffep127f));", "C[0u]=u32(min(f32(a),3.4028234663852886e38f));"),
    ]);
}

#[test]
#[should_panic(expected = "Division by zero")]
fn an_invalid_result_is_refused() {
    finished("let zero = 0u; out[0] = a / zero;", true);
}
