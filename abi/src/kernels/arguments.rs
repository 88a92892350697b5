//! What each kernel takes. The planner turns these declarations into structs that it fills, and the kernels turn them
//! into handles with a method for each field. A field's type says how it reaches the GPU:
//!
//! | Type                            | Becomes                                                                  |
//! | ------------------------------- | ------------------------------------------------------------------------ |
//! | `bool`, an enum, `Override`     | An override. Each value makes a pipeline of its own, so never a length.  |
//! | `SharedLength`                  | An override that is the length of an array in workgroup memory.          |
//! | `usize`, `u32`, `i32`, `f32`    | A parameter: a word of the uniform block.                                |
//! | `Buffer`                        | An input. WebGPU allows seven, beside the output.                        |
//! | `Axes`, `Strides`               | A table of strides, and the next of its three lanes. A `View` takes one. |
//! | Another struct, or an array     | Its fields or items, in order.                                           |
//!
//! A kernel that changes a cache in place has that as its last input.
//!
//! An override may say whether a length is aligned, so a few pipelines serve all lengths.

/// Calls the macro `$declare` with the enums that may be overrides, and with every struct of arguments.
#[macro_export]
macro_rules! kernel_arguments {
    ($declare:ident) => {
        use $crate::codes::{DType, Function, Reduction, ScanOutput, Semiring, ZeroMode};
        use $crate::codes::{MAX_EPILOGUE_TERMS, MAX_MAP_INPUTS, MAX_MAP_STEPS};
        use $crate::kernels::layout::table::MAX_VIEWS;
        use $crate::kernels::{Access, PrologueKind, RequantizeMode, RhsKind, TermKind};

        $declare! {
            enums {
                Access, DType, Function, PrologueKind, Reduction, RequantizeMode, RhsKind, ScanOutput, Semiring,
                TermKind, ZeroMode
            }

            // Groups that several kernels share.

            /// A strided operand, whose outer axes are the latest `Axes`.
            struct View {
                buffer: Buffer,
                access: Access,
                dtype: DType,
                strides: Strides,
            }

            /// A part of the output: rows of `columns`, which start `row_length` apart.
            struct Part {
                first_column: usize,
                columns: usize,
                row_length: usize,
            }

            /// The tiles that one dispatch takes, of work that may be too long for one. A workgroup takes one tile,
            /// except in batches of tiny products.
            struct Slice {
                first: usize,
                end: usize,
            }

            /// The units that share an output.
            struct Team {
                /// log2 of their count.
                size_shift: usize,
                /// log2 of the distance between their numbers.
                spacing_shift: usize,
            }

            struct Window {
                y: WindowAxis,
                x: WindowAxis,
            }

            struct WindowAxis {
                image: usize,
                taps: usize,
                stride: usize,
                dilation: usize,
                /// The padding before the first pixel.
                padding: usize,
                outputs: usize,
            }

            // Elementwise kernels.

            /// One function. The inputs are its arguments, in order.
            struct Map {
                pass: MapPass,
                inputs: MapInputs,
                function: Function,
            }

            /// Several functions, each of the inputs and of earlier results.
            struct MapChain {
                pass: MapPass,
                inputs: [MapInputs; MAX_MAP_INPUTS.div_ceil(MAX_VIEWS)],
                steps: [MapStep; MAX_MAP_STEPS],
            }

            struct MapPass {
                domain: DType,
                result: DType,
                /// Whether each four elements of the result lie in one row.
                whole_quads: bool,
                has_part: bool,
                /// It counts quads.
                part: Part,
                stripes: Stripes,
                /// Each unit stores 16 bytes.
                units: usize,
            }

            /// An order of work that goes down the rows of each plane of the result, a stripe at a time.
            struct Stripes {
                are_used: bool,
                /// The stripes of a plane.
                count: usize,
                /// The rows of a plane.
                rows: usize,
                /// The elements of a row.
                row_length: usize,
            }

            struct MapInputs {
                shape: Axes,
                views: [View; MAX_VIEWS],
            }

            struct MapStep {
                function: Function,
                arguments: [MapArgument; Function::MAX_ARITY],
            }

            struct MapArgument {
                register: Override,
                /// The bits of the argument, if it is a number.
                number: u32,
            }

            // Kernels that move elements, one a unit.

            struct CopyToPart {
                shape: Axes,
                x: View,
                part: Part,
                units: usize,
            }

            struct Gather {
                shape: Axes,
                x: View,
                indices: View,
                /// Those of the axis that is indexed.
                extent: usize,
                stride: usize,
                units: usize,
            }

            struct Scatter {
                rows: Axes,
                x: View,
                indices: View,
                updates: View,
                /// None, since the totals lie in order.
                axes: Axes,
                span_totals: View,
                domain: DType,
                adds: bool,
                are_sorted: bool,
                /// The elements of a row of `x`, and the updates of one.
                extent: usize,
                count: usize,
                units: usize,
            }

            struct Embedding {
                rows: Axes,
                ids: View,
                weights: Rhs,
                /// The columns of all the weights, and those of this piece.
                all_columns: usize,
                first_column: usize,
                columns: usize,
                k: usize,
                units: usize,
            }

            struct Depthwise {
                planes: Axes,
                x: View,
                filter: View,
                bias: View,
                window: Window,
                /// A max pool has no filter or bias.
                is_max_pool: bool,
                activation: Function,
                slice: Slice,
                units: usize,
            }

            /// Each unit takes one element of the result.
            struct Resample {
                shape: Axes,
                /// It stays at the start of the axis that is resampled.
                x: View,
                table: Buffer,
                /// That axis's stride in `x`, and its stride and extent in the result.
                stride: usize,
                result_stride: usize,
                positions: usize,
                slice: Slice,
                units: usize,
            }

            // Kernels that work along rows.

            struct Reduce {
                rows: Axes,
                x: View,
                kind: Reduction,
                domain: DType,
                /// Whether a unit's lanes take four neighbouring outputs, and not four elements of one.
                across: bool,
                team: Team,
                scratch: SharedLength,
                /// The teams that have work in each split.
                teams: usize,
                /// The extent of the last kept axis.
                columns: usize,
                /// The elements that this pass reduces to each output, and those of one split.
                length: usize,
                split_length: usize,
                splits: usize,
                /// The elements that all the passes reduce to each output.
                total_length: usize,
                /// The strides of what is stored.
                output_step: usize,
                split_step: usize,
                reads: PartialStates,
                writes: PartialStates,
            }

            /// Whether a buffer holds the states of splits, and how far each companion is from its value.
            struct PartialStates {
                is_partial: bool,
                companion_offset: usize,
            }

            struct Softmax {
                rows: Rows,
            }

            struct Norm {
                rows: Rows,
                subtracts_mean: bool,
                epsilon: f32,
            }

            /// The rows of a softmax or a norm.
            struct Rows {
                axes: Axes,
                x: View,
                scale: View,
                bias: View,
                team: Team,
                scratch: SharedLength,
                count: usize,
                length: usize,
            }

            struct Scan {
                rows: Axes,
                x: View,
                /// What each team starts from.
                carried: View,
                domain: DType,
                output: ScanOutput,
                reverse: bool,
                team: Team,
                scratch: SharedLength,
                /// The elements of a row, and its spans.
                length: usize,
                spans: usize,
                teams: usize,
            }

            struct Sort {
                rows: Axes,
                /// The elements, or the entries that the pass before kept.
                x: View,
                reads_entries: bool,
                domain: DType,
                wants_least: bool,
                /// The entries of a row, and those that a workgroup sorts, which is a power of two.
                length: usize,
                run_length: usize,
                capacity: SharedLength,
                /// The runs of a row.
                runs: usize,
                kept: KeptEntries,
                workgroups: usize,
            }

            struct Merge {
                entries: Buffer,
                run_length: usize,
                /// The runs of a row, before they are merged.
                runs: usize,
                kept: KeptEntries,
                units: usize,
            }

            /// What a pass of top-k stores of each run.
            struct KeptEntries {
                count: usize,
                /// The last pass stores only indices.
                with_keys: bool,
            }

            // Attention.

            /// An operand with axes for the batch, which is the latest `Axes`, the heads, and then rows and columns.
            struct Heads {
                view: View,
                head_step: usize,
            }

            struct Rotation {
                is_used: bool,
                frequencies: View,
                size: usize,
                interleaved: bool,
            }

            /// Each unit takes a quad of a head.
            struct Rope {
                rows: Axes,
                x: View,
                offset: View,
                rotation: Rotation,
                tokens: usize,
                head_size: usize,
                units: usize,
            }

            /// The keys and values to be appended to a cache.
            struct NewHeads {
                batch: Axes,
                k: Heads,
                v: Heads,
                rotation: Rotation,
                place: CachePlace,
            }

            struct CachePlace {
                is_half: bool,
                /// The elements of one head's keys and values.
                plane_length: usize,
                /// The positions that the cache holds already.
                past: usize,
            }

            struct Append {
                new_heads: NewHeads,
                heads: usize,
                head_size: usize,
                tokens: usize,
                units: usize,
                cache: Buffer,
            }

            struct Attention {
                batch: Axes,
                q: Heads,
                /// A model has one size of head, and a compiler that knows it unrolls the loops over it.
                key_size: Override,
                value_size: Override,
                unpacks_f16: bool,
                /// `Tanh` if the scores are capped.
                cap: Function,
                softcap: f32,
                scale: f32,
                batch_size: usize,
                heads: usize,
                kv_heads: usize,
                /// The most heads that share a KV head.
                group: usize,
                tokens: usize,
                keys: usize,
                /// The keys that the first token sees, before they are clipped. Each later token's are one on.
                first_visible: i32,
                end_visible: i32,
                /// The KV heads of all the sequences, and the workgroups of each along three axes.
                planes: usize,
                query_tiles: usize,
                column_tiles: usize,
                splits: usize,
                slice: Slice,
            }

            struct MaskedAttention {
                attention: Attention,
                batch: Axes,
                k: Heads,
                v: Heads,
                mask: Heads,
                /// The quads of four queries.
                staged: SharedLength,
            }

            struct DecodingStep {
                attention: Attention,
                new_heads: NewHeads,
                /// The quads of four queries, and of a key and a value.
                staged: SharedLength,
                axes: Axes,
                /// That of the queries, and that of the new keys.
                norms: [HeadNorm; 2],
                cache: View,
            }

            struct HeadNorm {
                is_used: bool,
                scale: View,
                epsilon: f32,
            }

            /// Each unit takes one element of the result.
            struct MergeSplits {
                partials: Buffer,
                splits: usize,
                queries: usize,
                size: usize,
            }

            // Products.

            struct TiledProduct {
                product: Product,
                patches: Patches,
                epilogue: Epilogue,
                /// Whether M is A's faster axis.
                a_transposed: bool,
                /// Whether K ends part of the way through a slab.
                ragged_k: bool,
                /// Whether a unit has so much of K that it must sum it in stretches.
                long_k: bool,
                /// Only the shader for extremes reads these. The second is the bits of the first's identity, which a
                /// compiler must not see, since WGSL lets it assume that nothing is infinite.
                semiring: Semiring,
                identity: u32,
            }

            /// Rounds A for a `RoundedProduct`. Each unit takes one slab of one row.
            struct RoundRows {
                axes: Axes,
                a: View,
                rows: usize,
                k: usize,
                units: usize,
            }

            /// Its A is what `RoundRows` stored.
            struct RoundedProduct {
                product: Product,
                epilogue: Epilogue,
                /// Whether each half of a slab has a scale of its own in B.
                short_groups: bool,
                /// Whether B's zero is taken from its codes as they are staged.
                centres_codes: bool,
                /// Whether a code of 0 may still stand for anything but 0.
                has_offsets: bool,
            }

            struct StagedGemv {
                product: Product,
                prologue: Prologue,
                epilogue: Epilogue,
                team: Team,
            }

            struct Prologue {
                kind: PrologueKind,
                axes: Axes,
                /// The scale of a norm, or the gate.
                operand: View,
                activation: Function,
                epsilon: f32,
            }

            struct DirectProduct {
                product: Product,
                epilogue: Epilogue,
                team: Team,
                long_k: bool,
                /// log2 of the tiles that a workgroup takes. Without teams, it takes several small ones.
                tiles_shift: usize,
            }

            /// The second pass of a product whose K is split.
            struct AddSplits {
                partials: Buffer,
                epilogue: Epilogue,
                result: ProductResult,
                splits: usize,
                /// Each takes a quad of every split.
                units: usize,
            }

            struct IntegerGemv {
                integer: IntegerProduct,
                team: Team,
            }

            struct IntegerProduct {
                product: Product,
                batch: Axes,
                a_zero: View,
                b_zero: View,
                bias: View,
                requantize: Requantize,
                /// Whether every sixteen bytes of a row of A are one quad.
                a_in_quads: bool,
            }

            struct Product {
                batch: Axes,
                a: View,
                b: Rhs,
                result: ProductResult,
                k: usize,
                /// The part of K that one workgroup takes.
                split_k: usize,
                planes: usize,
                row_tiles: usize,
                column_tiles: usize,
                slice: Slice,
            }

            struct ProductResult {
                rows: usize,
                part: Part,
                /// Whether it is f16, in which case every row of the part starts and ends on a word.
                is_half: bool,
            }

            struct Rhs {
                kind: RhsKind,
                /// With quantized weights, its dtype is that of their tables.
                view: View,
                /// The elements, or the words of codes, in a panel of weights.
                panel_step: usize,
                tables: WeightTables,
                /// Whether f16 in B, and in a tiled kernel's A, may be widened by `unpack2x16float`. That may lose NaN
                /// and infinities.
                unpacks_f16: bool,
            }

            /// The tables of quantized weights. Places and steps count their entries.
            struct WeightTables {
                zero_mode: ZeroMode,
                /// Where the scales start, and where the zeros or offsets do.
                scales: usize,
                zeros: usize,
                panel_step: usize,
                /// log2 of the codes that share an entry.
                entry_shift: u32,
                shared_zero: f32,
                multipliers: Multipliers,
                /// The word at which the fifth and sixth bits of the codes start.
                high_bits: usize,
            }

            /// The bytes by which each group multiplies the entries of its super-block. Places and steps count words.
            struct Multipliers {
                are_used: bool,
                of_scales: usize,
                of_offsets: usize,
                panel_step: usize,
                /// log2 of the codes of a group.
                group_shift: u32,
            }

            /// How the columns of B are cut from an image.
            struct Patches {
                window: Window,
                channel_step: usize,
            }

            /// The sum times `alpha`, then each term in turn, then the activation.
            struct Epilogue {
                batch: Axes,
                terms: [Term; MAX_EPILOGUE_TERMS],
                alpha: f32,
                activation: Function,
            }

            struct Term {
                kind: TermKind,
                view: View,
                /// What an addend is multiplied by.
                factor: f32,
            }

            struct Requantize {
                mode: RequantizeMode,
                batch: Axes,
                /// An integer, or in the float mode the scale.
                multiplier: View,
                /// No mode has both, and the kernel has no binding to spare.
                exponent_or_offset: View,
                zero_point: i32,
                shift: i32,
                tanh: Tanh,
                is_float_result: bool,
                /// The bits of the least and greatest results.
                least: u32,
                greatest: u32,
            }

            /// As `webgemm::op::Tanh`.
            struct Tanh {
                is_used: bool,
                zero_point: i32,
                amplitude: i32,
                inverse: u32,
                input_shift: i32,
                multiplier: u32,
                output_shift: i32,
            }
        }
    };
}
