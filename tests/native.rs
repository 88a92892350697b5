//! The wasm back end's kernels in their scalar form, with overflow checks on.
#![cfg(not(feature = "gpu"))]

mod common;

#[test]
fn products_match_a_plain_loop() {
    common::check_products();
}

#[test]
fn reductions_match_a_plain_loop() {
    common::check_reductions();
}
