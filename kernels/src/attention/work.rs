//! Which queries and keys a workgroup takes.

use cubecl::prelude::*;

use crate::arguments::Attention;
use crate::lanes::{I4, U4, bits, four, ints};

/// One workgroup's queries, and its split of the keys that they see.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Work {
    pub sequence: u32,
    pub kv_head: u32,
    /// The queries of a KV head are numbered through its group of heads, and then through the tokens.
    pub first_query: u32,
    pub column_tile: u32,
    pub split: u32,
    pub first_key: u32,
    pub end_key: u32,
}

/// The first key that each token sees, and the end of those.
#[cube]
pub fn visible(args: Attention, tokens: U4) -> (U4, U4) {
    let (zero, keys) = (I4::new(0), ints(U4::new(args.keys())));
    let first = (ints(tokens) + I4::new(args.first_visible())).max(zero).min(keys);
    (bits::<i32>(first), bits::<i32>((ints(tokens) + I4::new(args.end_visible())).max(zero).min(keys)))
}

#[cube]
impl Work {
    /// A workgroup takes `queries`, and a split is a multiple of `key_multiple`.
    pub fn of_workgroup(args: Attention, #[comptime] queries: u32, #[comptime] key_multiple: u32) -> Work {
        let index = args.slice().workgroup();
        let (plane, in_plane) = (index % args.planes(), index / args.planes());
        let (split, tile) = (in_plane % args.splits(), in_plane / args.splits());
        // The last queries see the most keys, so they start first.
        let first_query = (args.query_tiles() - 1 - tile / args.column_tiles()) * queries;
        let last_token = ((first_query + comptime!(queries - 1)) / args.group()).min(args.tokens() - 1);
        let (firsts, ends) = visible(args, four::<u32>(first_query / args.group(), last_token, 0, 0));
        let (first, end) = (firsts.extract(0usize), ends.extract(1usize));
        let share = (end - first + args.splits() * key_multiple - 1) / (args.splits() * key_multiple) * key_multiple;
        Work {
            sequence: plane / args.kv_heads(),
            kv_head: plane % args.kv_heads(),
            first_query,
            column_tile: tile % args.column_tiles(),
            split,
            first_key: end.min(first + split * share),
            end_key: end.min(first + (split + 1) * share),
        }
    }
}
