//! Runs in Chromium, through `wasm-pack test`: the checks that need a browser but not the JavaScript layer.
#![cfg(all(target_arch = "wasm32", not(feature = "gpu")))]

mod common;

use wasm_bindgen_test::{wasm_bindgen_test, wasm_bindgen_test_configure};

wasm_bindgen_test_configure!(run_in_browser);

#[wasm_bindgen_test]
fn simd_products_match_a_plain_loop() {
    common::check_products();
}

#[wasm_bindgen_test]
fn simd_reductions_match_a_plain_loop() {
    common::check_reductions();
}

/// Native wgpu accepts shaders that browsers refuse, so this asks the browser itself.
#[wasm_bindgen_test]
async fn every_shader_compiles() {
    let adapter = wgpu::Instance::default().request_adapter(&Default::default()).await.expect("a WebGPU adapter");
    let descriptor = wgpu::DeviceDescriptor { required_features: wgpu::Features::SUBGROUP, ..Default::default() };
    let (device, _) = adapter.request_device(&descriptor).await.expect("a device with subgroups");
    let shaders: Vec<_> = include_str!("../target/wgsl/shaders.txt").lines().collect();
    assert!(!shaders.is_empty());
    for line in shaders {
        let (name, text) = line.split_once(' ').expect("a name and a text");
        let source = wgpu::ShaderSource::Wgsl(text.into());
        let module = device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        let messages = module.get_compilation_info().await.messages;
        assert!(messages.is_empty(), "{name}: {messages:?}");
    }
}
