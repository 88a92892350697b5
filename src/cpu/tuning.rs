//! Every tuning number of this back end, each with its reason.
//!
//! A cost counts multiply-adds, of which one core does about 20,000 a microsecond.

/// The elements that a kernel takes at once, so that a few such runs stay in the L1 cache.
pub const RUN: usize = 1024;
/// The 32-bit words of a cache line. Tiles that are whole lines keep threads from storing in the same one.
pub const LINE_WORDS: usize = 16;
/// The working memory of one thread. It covers the sums and the packed operands of the largest tile of a product.
pub const SCRATCH_BYTES: usize = 3 << 20;

/// When memory is kept, and when it is waited for.
pub mod memory {
    /// The idle bytes that the pool keeps. They are few, since a dropped buffer is cheap to take from the heap again.
    pub const IDLE_ALLOWANCE: u64 = 32 << 20;
    /// x86 stalls a load that follows a store to the same place in another page. Buffers of at least this size all
    /// start on a page, so a loop that goes through several in step never does that.
    pub const PAGE_ALIGNED_BYTES: usize = 128 << 10;
    /// Work of this cost takes about as long as filling a byte of new memory does.
    pub const COST_PER_NEW_BYTE: u64 = 32;
    /// The most work that a call does to spare the memory from growing: a tenth of a second.
    pub const MAX_DRAIN_COST: u64 = 1 << 31;
    /// The most work that a call does to spare an upload from being refused: two seconds.
    pub const MAX_LAST_RESORT_COST: u64 = 1 << 35;
}

/// How work is cut into tasks, and who runs them.
pub mod tasks {
    /// Work below this takes less time than sharing it out.
    pub const INLINE_COST: u64 = 1 << 20;
    /// Less queued work than this takes about as long as hearing back from a worker, so a page that waits takes part.
    pub const SHORT_COST: u64 = 1 << 26;
    /// Some minutes of work. A loop that has queued this much is not waiting for its results.
    pub const MAX_BACKLOG_COST: u64 = 1 << 42;
    /// The least that is worth handing to another thread.
    pub const MIN_COST: u64 = 1 << 17;
    /// A few milliseconds, which is the longest that the page's thread is held when there are no workers.
    pub const MAX_COST: u64 = 1 << 26;
    /// As `MAX_COST` with a margin, for all but products, whose costs alone are exact.
    pub const MAX_ROUGH_COST: u64 = MAX_COST / 8;
    /// Several tasks a thread absorb slow cores and late starts.
    pub const PER_THREAD: u64 = 4;
}

/// What a core spends beyond `Op::cost`. It is most of the time of small operations.
pub mod overhead {
    /// Finding the operands and the tile of one stage.
    pub const STAGE: u64 = 4000;
    /// Setting up each matrix of a batch, and storing each of its rows.
    pub const PRODUCT_PLANE: u64 = 4000;
    pub const PRODUCT_ROW: u64 = 200;
    /// The sums across lanes, the division and the root that each normalized row needs.
    pub const NORMALIZED_ROW: u64 = 1500;
    /// Each level of top-k's heap, for each index that it gives.
    pub const HEAP_LEVEL: u64 = 500;
    /// Packing each plane of a depthwise operation, and listing each of its taps.
    pub const DEPTHWISE_PLANE: u64 = 4000;
    pub const DEPTHWISE_TAP: u64 = 300;
}

/// How threads wait.
pub mod waiting {
    /// Waking a sleeper takes as long as a small stage does, so a worker first polls for about 100 µs.
    #[cfg(feature = "threads")]
    pub const WORKER_POLLS: u32 = 50_000;
    /// The page may not sleep, and a worker that has died never finishes. This many polls outlast any usual task.
    pub const PAGE_POLLS: u32 = 1 << 26;
    /// The reserve worker keeps alive all the work that it has slept through, so it is woken once in this many phases.
    pub const RESERVE_WAKE_PERIOD: u64 = 64;
}

pub mod map {
    /// Rows at least this long repay being located one at a time. Shorter ones are gathered, many at once.
    pub const LONG_ROW: usize = 64;
    /// The elements that a chain of steps takes at once. Its numbers and partial results share the L1 cache too.
    pub const CHAIN_BLOCK: usize = 512;
    /// The rows and columns of a transposed patch. Each side is a few cache lines, and all of it fits the L1 cache.
    pub const PATCH_SIDE: usize = 64;
    /// What a streak holds at once: enough to spread the cost of choosing each update, with x86 registers to spare.
    pub const HELD_VECTORS: usize = 8;
}

pub mod reduce {
    /// The outputs whose states a task keeps at once, which fill the L1 cache.
    pub const MAX_WIDTH: usize = 4096;
    /// Shorter rows take a lane each, since sharing one among the lanes ends with merging them.
    pub const SHORT_ROW: usize = 96;
    /// Across rows, matrices with fewer elements than this are gathered side by side, and not folded one by one.
    pub const SMALL_MATRIX: usize = 96;
    /// Across rows, a matrix with fewer columns than this is read as one with `INTERLEAVED` times as many.
    pub const NARROW: usize = 16;
    pub const INTERLEAVED: usize = 16;
    /// The most elements that are converted or gathered at once, which stay in the L1 cache.
    pub const BLOCK: usize = 4096;
    /// A processor fetches ahead for only one stream in each page, so streams that are closer need prefetching.
    pub const PAGE_WORDS: usize = 1024;
    /// The elements that are prefetched at once, which stay in the L2 cache.
    pub const PREFETCHED: usize = 16 << 10;
    /// An input of fewer elements is likely to be in a cache, where prefetching it only costs time.
    pub const BEYOND_CACHE: usize = 1 << 21;
    /// A longer axis is split, so that no lane sums more than a few thousand values, which bounds the rounding error.
    /// Along a row, many lanes share the values. Across rows, one lane takes them all.
    pub const SPAN_ALONG: usize = 1 << 16;
    pub const MIN_SPAN_ACROSS: usize = 512;
}

pub mod normalize {
    /// Rows up to this long are laid side by side, since a row by itself costs as much to start as this many elements.
    pub const SHORT_ROW: usize = crate::lowering::SHORT_NORMALIZED_ROW;
    /// With fewer rows than this, too many lanes would be idle.
    pub const MIN_SHORT_ROWS: usize = 8;
    /// The elements of such rows that are taken at once, so that they and their scales and biases fit the L1 cache.
    pub const BLOCK: usize = 2048;
    /// The vectors that are exponentiated side by side, which hides the latency of each one's polynomial.
    pub const VECTORS_AT_ONCE: usize = 4;
}

pub mod indexing {
    /// From this length on, a gathered row is copied whole. Shorter ones go an element at a time, many rows at once.
    pub const LONG_ROW: usize = 4;
    /// An embedded row unpacks a whole panel of weights, which its cost leaves out. So a task takes few rows.
    pub const EMBEDDING_ROWS: usize = 64;
    /// The columns of a scatter's task. Each task reads all of its row's updates, so they are as many as the scratch holds.
    pub const SCATTER_COLUMNS: usize = 1 << 19;
}

pub mod attention {
    /// The queries of a task, whose scores and sums share the L1 cache with a block of keys.
    pub const TILE_QUERIES: usize = 48;
    /// Keys are split only to make up this many tasks, which bounds the memory of the partial results.
    pub const MAX_SPLIT_TASKS: usize = 64;
    /// The rows of the micro-kernel for f16, whose eight sums leave registers for widening.
    pub const HALF_KERNEL_ROWS: usize = 4;
    /// With more queries than this, widening a block once is faster than doing so for each strip of them.
    pub const MAX_QUERIES_OF_HALVES: usize = 2 * HALF_KERNEL_ROWS;
}

pub mod top_k {
    /// Up to this length, moving every kept element of four rows at once is faster than a heap's unforeseeable branches.
    pub const SHORT_ROW: usize = 128;
    /// The elements of such rows that are taken at once, which stay in the L1 cache.
    pub const BLOCK: usize = 2048;
    /// A longer row is split among tasks. Each starts with an empty heap, so splits are few.
    pub const SPAN: usize = 1 << 18;
    /// The largest heap, which takes a few milliseconds to sort. For a greater k, a span is only this long.
    pub const MAX_HEAP: usize = 1 << 14;
    /// The entries that one task merges or takes the indices of, in under a millisecond.
    pub const TASK_ENTRIES: usize = 1 << 16;
}

pub mod depthwise {
    /// How far apart, in outputs, the taps that share one packed plane may lie. It bounds that plane's margins.
    pub const REACH: usize = 8;
    /// The outputs of one tile, so that it and its packed plane fit the L1 cache.
    pub const TILE_OUTPUTS: usize = 2048;
    /// It leaves a tile at least as many rows as its margin may have.
    pub const MAX_WIDTH: usize = TILE_OUTPUTS / REACH;
    /// The vectors of sums that the inner loop keeps, which with a weight and a pixel fit x86's registers.
    pub const SUM_VECTORS: usize = 12;
}

pub mod resample {
    /// The sums that are made at once, which stay in the L1 cache.
    pub const SUMS: usize = 4096;
    /// The most columns of those when rows are blended: a long run of each row, and still many rows that share them.
    pub const COLUMNS: usize = 256;
    /// The most rows of those when columns are blended. Each takes a lane, and is a stream of its own from memory.
    pub const ROWS: usize = 16;
    /// The elements that are converted or transposed at once, which stay in the L2 cache.
    pub const STAGED: usize = 32 << 10;
}

pub mod product {
    /// The sums that an f32 micro-kernel holds in registers: rows, by panels of eight columns.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct RegisterTile {
        pub rows: usize,
        pub panels: usize,
    }

    /// One way to compute f32 products, which `tune()` may choose by its name.
    pub struct FloatVariant {
        pub name: &'static str,
        pub registers: RegisterTile,
        /// The most of K in a block. A strip of A this deep should leave room in the L1 cache.
        pub depth: usize,
    }

    const fn tile(rows: usize, panels: usize) -> RegisterTile {
        RegisterTile { rows, panels }
    }

    /// V8 has 15 vector registers on x86, which 6×8 just fits, and 28 on ARM. The first two are their defaults.
    pub const FLOAT_VARIANTS: &[FloatVariant] = &[
        FloatVariant { name: "6x8-k1024", registers: tile(6, 1), depth: 1024 },
        FloatVariant { name: "4x16-k1024", registers: tile(4, 2), depth: 1024 },
        FloatVariant { name: "4x8-k1024", registers: tile(4, 1), depth: 1024 },
        FloatVariant { name: "6x8-k256", registers: tile(6, 1), depth: 256 },
        FloatVariant { name: "4x16-k256", registers: tile(4, 2), depth: 256 },
        FloatVariant { name: "6x8-k512", registers: tile(6, 1), depth: 512 },
    ];
    /// For the semirings that take extremes, whose steps each need two more registers.
    pub const EXTREMES_VARIANT: FloatVariant =
        FloatVariant { name: "extremes-4x8", registers: tile(4, 1), depth: 1024 };
    /// For the rows that are left over. Each has eight chains of sums, which hide the latency of a multiply-add.
    pub const LEFTOVER_TILES: [RegisterTile; 3] = [tile(1, 4), tile(2, 2), tile(4, 1)];
    /// The ways to compute 8-bit products. The first is the default.
    pub const INTEGER_VARIANTS: &[&str] =
        if cfg!(target_feature = "relaxed-simd") { &["relaxed-dot", "pair-dot"] } else { &["pair-dot"] };

    /// The multiply-adds of one f32 task. Without SIMD, each takes four times as long.
    pub const MAX_TILE_COST: u64 = super::tasks::MAX_COST / if cfg!(target_feature = "simd128") { 1 } else { 4 };
    /// What each matrix of a batch adds to the cost of a task.
    pub const PLANE_COST: u64 = 4096;
    /// A product with up to this many multiply-adds of vectors takes less time than setting up its blocks would.
    pub const TINY_STEPS: usize = 96;
    /// Up to this many rows, the time goes on streaming B from memory.
    pub const SKINNY_ROWS: usize = 32;
    /// Up to this many rows, B is used too little to keep in a cache, so tiles are as wide as the scratch allows.
    pub const VECTOR_ROWS: usize = 2;
    pub const VECTOR_TILE_COLUMNS: usize = 4096;
    /// A tile's columns are whole cache lines. The one-row kernel takes two.
    pub const COLUMN_UNIT: usize = super::LINE_WORDS;
    /// Fewer rows than this take as long as this many, since they wait for B.
    pub const MIN_COSTED_ROWS: usize = 4;
    /// Each try at smaller tiles adds one cut for this many, which finds a size in few tries and overshoots little.
    pub const CUTS_PER_NEW_CUT: usize = 8;

    pub mod float {
        /// The words of a block of B, which should fill about half of the L2 cache.
        pub const BLOCK_WORDS: usize = 64 << 10;
        /// The most rows and columns of a tile, whose sums must fit the scratch. Every kernel's rows divide the first.
        pub const MAX_TILE: [usize; 2] = [1032, 1024];
        /// A matrix of at most this many words stays in the L1 cache, so packing it would gain nothing.
        pub const SMALL_WORDS: usize = 6 << 10;
        /// Up to this many rows, packing a matrix costs more than it gains.
        pub const STREAMING_ROWS: usize = 14;
        /// It is then read at least this many of its rows at a time: as many streams as the processor fetches ahead.
        pub const STREAMS: usize = 12;
        /// Skinny products read f32 weights in blocks this deep, since memory is faster in long runs.
        pub const STREAMING_DEPTH: usize = 4096;
        /// Shallow blocks are wide, so A is packed less often, and a matrix B is packed in longer runs.
        pub const SHALLOW_DEPTH: usize = 256;
        /// Up to this many rows, packing a matrix B is so much of the time that its blocks are shallow.
        pub const SHALLOW_ROWS: usize = 128;
        /// With less of K than this in a block, the time goes on memory, which is faster in whole rows.
        pub const SHORT_DEPTH: usize = 64;
        /// The rows of A that are packed at once, if it cannot be read in place. Every kernel's rows divide it.
        pub const PACKED_ROWS: usize = 48;
        /// What it costs to bring a row of A or a column of B into a tile: in place, and packed.
        pub const READ_COST: usize = 1;
        pub const PACK_COST: usize = 4;
        /// The cost of a row when K is short, which is high enough that rows are cut before columns.
        pub const SHORT_ROW_COST: usize = 32;
    }

    pub mod gemv {
        /// Above this many rows, packing a transposed B repays its cost.
        pub const MAX_ROWS: usize = 8;
        /// A shorter K does not repay the sum across lanes that ends a dot product: for vectors, and for more rows.
        pub const MIN_VECTOR_K: usize = 16;
        pub const MIN_K: usize = 64;
        /// From this K on, memory gives f32 weights faster four panels at a time than one after another.
        pub const LONG_PANEL: usize = 1024;
        /// The most of K in a block, so that one row of A stays in the L1 cache.
        pub const DEPTH: usize = 4096;
        /// The most columns of a tile with more rows than a vector, whose sums stay in the L1 cache.
        pub const MAX_TILE_COLUMNS: usize = 1024;
    }

    pub mod integer {
        /// The rows of the micro-kernel, whose eight vectors of sums leave registers for its operands.
        pub const KERNEL_ROWS: usize = 4;
        /// The most of K in a block, so that a panel of codes and a strip of A stay in the L1 cache.
        pub const DEPTH: usize = 512;
        /// As `DEPTH`, for weights that meet fewer rows than the kernel has, and so stream from memory.
        pub const STREAMING_DEPTH: usize = 4096;
        /// The most values of A that share a scale when it is rounded to bytes. More would lose accuracy to outliers,
        /// and beside 4-bit codes their sums would not fit 16 bits.
        pub const MAX_GROUP: usize = 32;
        /// As `MAX_GROUP`, for 16-bit codes. Their sums with bytes fit 32 bits.
        pub const MAX_GROUP_OF_SHORTS: usize = 128;
        /// The most rows and columns of a tile, so that its sums and its codes of A stay in the L2 cache.
        pub const MAX_TILE: [usize; 2] = [256, 512];
        /// Bytes are multiplied about twice as fast as floats.
        pub const MAX_TILE_COST: u64 = 2 * super::MAX_TILE_COST;
        /// What it costs to bring in a row of A, which is converted, and a column of B.
        pub const OPERAND_COSTS: [usize; 2] = [3, 1];
        /// Each task of a skinny product converts all of A again, so a thread gets few.
        pub const SKINNY_TASKS_PER_THREAD: usize = 2;
    }
}
