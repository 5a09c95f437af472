//! The smallest policies, for what Rust cannot easily be made to do.

use wit_component::{StringEncoding, embed_component_metadata, metadata};

use crate::harness::puppet;

/// Zeroed memory reads as an empty `setup`, and as a plain allow.
pub const ALLOW: &str = "i32.const 0";

/// A core module with these further `items`, whose `decide` has this body.
pub fn policy(items: &str, decide: &str) -> Vec<u8> {
    let export = "steward:policy/supervisor@0.1.0";
    let mut module = wat::parse_str(format!(
        r#"(module {items}
          (memory (export "memory") 1)
          (global $free (mut i32) (i32.const 1024))
          (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32)
            global.get $free
            (global.set $free
              (i32.and (i32.add (i32.add (global.get $free) (local.get 3)) (i32.const 7)) (i32.const -8))))
          (func (export "{export}#configure") (param i32 i32) (result i32) i32.const 0)
          (func (export "{export}#observe") (param i32) (result i32) i32.const 0)
          (func (export "{export}#decide") (param i32) (result i32) {decide}))"#
    ))
    .unwrap();
    let (_, interface) = metadata::decode(puppet::wasm()).unwrap();
    embed_component_metadata(
        &mut module,
        &interface.resolve,
        interface.world,
        StringEncoding::UTF8,
    )
    .unwrap();
    module
}

pub fn as_component(module: &[u8]) -> Vec<u8> {
    wit_component::ComponentEncoder::default().module(module).unwrap().encode().unwrap()
}

/// Grows it to exactly `bytes` with a custom section, named so that it is compiled afresh.
pub fn padded(mut wasm: Vec<u8>, bytes: usize) -> Vec<u8> {
    let size = bytes - wasm.len() - 6;
    wasm.push(0);
    wasm.extend((0..5).map(|group| (size >> (7 * group)) as u8 & 0x7f | u8::from(group < 4) << 7));
    wasm.push(32);
    wasm.extend(steward::encoding::random_token().bytes());
    wasm.resize(bytes, 0);
    wasm
}
