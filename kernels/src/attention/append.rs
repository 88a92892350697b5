//! Appends to a cache. Each unit stores eight elements of a key and of its value, which are whole quads of words.

use cubecl::prelude::*;
use webgemm_abi::codes::{DType, PANEL};

use crate::arguments::{Append, Buffer, CachePlace};
use crate::dtypes::{from_half, to_f16};
use crate::grid::global_unit;
use crate::lanes::{F4, U4, bits, floats, four, pack_halves, ramp};
use crate::rope::Head;

/// Its result is empty.
#[cube]
pub fn append(args: Append, _out: &mut [u32]) {
    let (unit, new, size, eight) = (global_unit(), args.new_heads(), args.head_size(), comptime!(PANEL as u32));
    if unit >= args.units() {
        terminate!();
    }
    let (place, eights) = (new.place(), (size + eight - 1) / eight);
    let (first, token, plane) = (unit % eights * eight, unit / eights % args.tokens(), unit / eights / args.tokens());
    let (sequence, head, position) = (plane / args.heads(), plane % args.heads(), place.past() + token);
    let (k, v) = (new.k().view(), new.v().view());
    let key = Head { view: k, start: new.k().start(sequence, head) + token * k.row_step(), size };
    let value = Head { view: v, start: new.v().start(sequence, head) + token * v.row_step(), size };

    let at = plane * place.plane_length() + position * eights * eight + first;
    let (low, high) =
        (new.rotation().turn_head(key, first, position), new.rotation().turn_head(key, first + 4, position));
    store_eight(place, args.cache(), at, low, high);
    store_eight(
        place,
        args.cache(),
        at + place.plane_length() / 2,
        value.read(ramp(first, 1)),
        value.read(ramp(first + 4, 1)),
    );
}

/// `at` counts elements, and is a multiple of eight.
#[cube]
pub fn store_eight(place: CachePlace, cache: Buffer, at: u32, low: F4, high: F4) {
    if place.is_half() {
        let (front, back) = (pack_halves(to_f16(bits::<f32>(low))), pack_halves(to_f16(bits::<f32>(high))));
        cache.store(
            at / 8,
            four::<u32>(front.extract(0usize), front.extract(1usize), back.extract(0usize), back.extract(1usize)),
        );
    } else {
        cache.store(at / 4, bits::<f32>(low));
        cache.store(at / 4 + 1, bits::<f32>(high));
    }
}

/// What would be read back of `values`, once they were stored.
#[cube]
pub fn as_stored(place: CachePlace, values: F4) -> F4 {
    let rounded = from_half(to_f16(bits::<f32>(values)) << U4::new(16), false, DType::F16);
    select(place.is_half(), floats(rounded), values)
}
