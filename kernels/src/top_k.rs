//! Top-k. Workgroups sort runs of a row and keep the best of each; later dispatches sort or merge what was kept.
//!
//! An entry is two words: a key, then an index. Padding has the least key and the last index, so it loses to all.

use cubecl::prelude::*;
use webgemm_abi::kernels::UNITS;

use crate::arguments::{Buffer, KeptEntries, Merge, Sort};
use crate::grid::{global_unit, workgroup};
use crate::lanes::U4;
use crate::math::sort_key;

#[cube]
fn beats(key: u32, index: u32, other_key: u32, other_index: u32) -> bool {
    key > other_key || (key == other_key && index < other_index)
}

#[cube]
fn key_at(entries: Buffer, place: u32) -> u32 {
    entries.word(2 * place)
}

#[cube]
fn index_at(entries: Buffer, place: u32) -> u32 {
    entries.word(2 * place + 1)
}

#[cube]
fn store_entry(kept: KeptEntries, out: &mut [u32], place: u32, key: u32, index: u32) {
    if kept.with_keys() {
        out[(2 * place) as usize] = key;
        out[(2 * place + 1) as usize] = index;
    } else {
        out[place as usize] = index;
    }
}

/// Each workgroup sorts one run.
#[cube]
pub fn sort(args: Sort, out: &mut [u32]) {
    if workgroup() >= args.workgroups() {
        terminate!();
    }
    let (x, size, length, units) = (args.x(), args.run_length(), args.length(), comptime!(UNITS as u32));
    let (row, first) = (workgroup() / args.runs(), workgroup() % args.runs() * size);
    let start = x.pick(args.rows().locate(row));
    let mut keys = args.capacity().allocate::<u32>();
    let mut indices = args.capacity().allocate::<u32>();
    for i in range_stepped(UNIT_POS_X, size, units) {
        let column = first + i;
        let mut key = 0u32;
        let mut index = column;
        if column >= length {
            index = 0xffff_ffffu32;
        } else if args.reads_entries() {
            key = key_at(x.buffer(), row * length + column);
            index = index_at(x.buffer(), row * length + column);
        } else {
            let value = x.read(U4::new(start + column * x.step()));
            key = sort_key(value, args.domain(), args.wants_least()).extract(0usize);
        }
        keys[i as usize] = key;
        indices[i as usize] = index;
    }
    bitonic_sort(&mut keys, &mut indices, size);
    let count = args.kept().count();
    for i in range_stepped(UNIT_POS_X, count, units) {
        store_entry(args.kept(), out, workgroup() * count + i, keys[i as usize], indices[i as usize]);
    }
}

/// Sorts the first `size` entries, best first. It begins and ends with a barrier.
#[cube]
fn bitonic_sort(keys: &mut Shared<[u32]>, indices: &mut Shared<[u32]>, size: u32) {
    let mut width = 2u32;
    while width <= size {
        let mut distance = width / 2;
        while distance > 0 {
            sync_cube();
            for pair in range_stepped(UNIT_POS_X, size / 2, comptime!(UNITS as u32)) {
                let low = 2 * pair - (pair & (distance - 1));
                let (i, j) = (low as usize, (low + distance) as usize);
                let (key_i, index_i, key_j, index_j) = (keys[i], indices[i], keys[j], indices[j]);
                // Blocks of `width` are sorted in alternate directions.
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
}

/// Merges sorted runs in pairs. Each unit takes an entry, and finds its place by searching the other run.
#[cube]
pub fn merge(args: Merge, out: &mut [u32]) {
    let unit = global_unit();
    if unit >= args.units() {
        terminate!();
    }
    let (entries, size, runs, count) = (args.entries(), args.run_length(), args.runs(), args.kept().count());
    let (pairs_in_row, pair) = ((runs + 1) / 2, unit / size / 2);
    // The last run of an odd number is paired with one of padding.
    let run = unit / size % (2 * pairs_in_row);
    let (first_run, other_run) = (pair / pairs_in_row * runs, run ^ 1);
    let mut key = 0u32;
    let mut index = 0xffff_ffffu32;
    if run < runs {
        key = key_at(entries, (first_run + run) * size + unit % size);
        index = index_at(entries, (first_run + run) * size + unit % size);
    }

    // `low` ends as the number of entries of the other run that go before this one.
    let mut low = 0u32;
    let mut high = select(other_run < runs, size, 0u32);
    while low < high {
        let middle = (low + high) / 2;
        let at = (first_run + other_run) * size + middle;
        // Padding ties with padding, and then the earlier run goes first.
        let yields = run % 2 == 1 && index == u32::MAX;
        if yields || beats(key_at(entries, at), index_at(entries, at), key, index) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    let place = unit % size + low;
    if place < count {
        store_entry(args.kept(), out, pair * count + place, key, index);
    }
}
