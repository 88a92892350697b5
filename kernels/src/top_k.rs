//! Top-k. Workgroups sort runs of a row and keep the best of each; later dispatches sort or merge what was kept.
//!
//! An entry is two words: a key, then an index. Padding has the least key and the last index, so it loses to all.

use cubecl::prelude::*;

use crate::abi::flag::top_k as flag;
use crate::abi::word::top_k::{KEEP, RUNS};
use crate::abi::word::{COUNT, DEPTH, SPAN};
use crate::abi::{SORT_SIZE, UNITS};
use crate::read::{U4, global_unit, locate, named, quad, steps, word, workgroup};
use crate::reduce::key;

#[cube]
fn beats(key: u32, index: u32, other_key: u32, other_index: u32) -> bool {
    key > other_key || (key == other_key && index < other_index)
}

/// Stores an entry, or in the last dispatch its index alone.
#[cube]
fn keep(flags: &[u32], out: &mut [u32], place: u32, key: u32, index: u32) {
    if flags[flag::TO_ENTRIES] == 0 {
        out[place as usize] = index;
    } else {
        out[(2 * place) as usize] = key;
        out[(2 * place + 1) as usize] = index;
    }
}

/// A bitonic sort of `SPAN` entries, a power of two.
#[cube]
pub fn sort(flags: &[u32], parameters: &[U4], x: &[U4], out: &mut [u32]) {
    if workgroup() >= named(parameters, COUNT) {
        terminate!();
    }
    let (size, length, units) = (named(parameters, SPAN), named(parameters, DEPTH), comptime!(UNITS as u32));
    let (row, first) = (workgroup() / named(parameters, RUNS), workgroup() % named(parameters, RUNS) * size);
    let start = locate(parameters, 0usize, row).extract(0usize);
    let mut keys = Shared::<[u32]>::new_slice(SORT_SIZE);
    let mut indices = Shared::<[u32]>::new_slice(SORT_SIZE);
    for i in range_stepped(UNIT_POS_X, size, units) {
        let mut index = first + i;
        let mut own = 0u32;
        if index >= length {
            index = 0xffff_ffffu32;
        } else if flags[flag::FROM_ENTRIES] == 0 {
            let value = quad(x, U4::new(start + index * steps(parameters, 0usize).extract(0usize)), flags[0]);
            own = key(value, flags[flag::DOMAIN], flags[flag::LEAST] != 0).extract(0usize);
        } else {
            own = word(x, 2 * (row * length + index));
            index = word(x, 2 * (row * length + index) + 1);
        }
        keys[i as usize] = own;
        indices[i as usize] = index;
    }
    let mut width = 2u32;
    while width <= size {
        let mut distance = width / 2;
        while distance > 0 {
            sync_cube();
            for pair in range_stepped(UNIT_POS_X, size / 2, units) {
                let low = 2 * pair - (pair & (distance - 1));
                let (i, j) = (low as usize, (low + distance) as usize);
                let (key_i, index_i, key_j, index_j) = (keys[i], indices[i], keys[j], indices[j]);
                if beats(key_j, index_j, key_i, index_i) == (low & width == 0) {
                    keys[i] = key_j;
                    indices[i] = index_j;
                    keys[j] = key_i;
                    indices[j] = index_i;
                }
            }
            distance /= 2;
        }
        width *= 2;
    }
    sync_cube();
    let kept = named(parameters, KEEP);
    for i in range_stepped(UNIT_POS_X, kept, units) {
        keep(flags, out, workgroup() * kept + i, keys[i as usize], indices[i as usize]);
    }
}

/// Merges sorted runs of `SPAN` entries in pairs. Each entry finds its place by searching the other run.
#[cube]
pub fn merge(flags: &[u32], parameters: &[U4], x: &[U4], out: &mut [u32]) {
    let unit = global_unit();
    if unit >= named(parameters, COUNT) {
        terminate!();
    }
    let (size, runs, kept) = (named(parameters, SPAN), named(parameters, RUNS), named(parameters, KEEP));
    let (pairs, pair) = ((runs + 1) / 2, unit / size / 2);
    // The last run of an odd number is paired with one of padding.
    let run = unit / size % (2 * pairs);
    let row_start = pair / pairs * runs;
    let mut own_key = 0u32;
    let mut own_index = 0xffff_ffffu32;
    if run < runs {
        own_key = word(x, 2 * ((row_start + run) * size + unit % size));
        own_index = word(x, 2 * ((row_start + run) * size + unit % size) + 1);
    }
    let mut low = 0u32;
    let mut high = select((run ^ 1) < runs, size, 0u32);
    while low < high {
        let middle = (low + high) / 2;
        let at = 2 * ((row_start + (run ^ 1)) * size + middle);
        // Padding ties with padding, and then the earlier run goes first.
        let earlier = run % 2 == 1 && own_index == u32::MAX;
        if earlier || beats(word(x, at), word(x, at + 1), own_key, own_index) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    let place = unit % size + low;
    if place < kept {
        keep(flags, out, pair * kept + place, own_key, own_index);
    }
}
