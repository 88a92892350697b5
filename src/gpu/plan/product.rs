//! Plans for products: the variant, by a model of its time, and whether to split K.

use super::{Abilities, Binding, Dispatch, Planner, log2};
use crate::codes::{DType, Function, LONGEST_SUM, MIN_GROUP, PANEL};
use crate::gpu::abi::flag::product as flag;
use crate::gpu::abi::word::product as word;
use crate::gpu::abi::word::{COLUMNS, DEPTH, FIRST_COLUMN, ROW_LENGTH, ROWS, SPACING_SHIFT, SPAN, TEAM_SHIFT};
use crate::gpu::abi::{DIRECTS, Direct, INTEGER_TILES, IntegerTile, Right, TILES, Tile, access};
use crate::op::{Epilogue, FloatEpilogue, IntegerEpilogue, Operand, Output, Product, Rhs, Source};
use crate::quant::{Encoding, Packed, Section};
use crate::tuning::Class;

/// The most bytes that the partial sums of a split product may take.
const MAX_PARTIAL_BYTES: usize = 32 << 20;
/// A split of K is a multiple of this, so that it starts on a slab and on a group of codes.
const SPLIT_UNIT: usize = 32;

#[derive(Clone, Copy)]
pub enum Variant {
    Tile(&'static Tile),
    Direct(&'static Direct),
}

impl Variant {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Tile(tile) => tile.name,
            Self::Direct(direct) => direct.name,
        }
    }
}

pub fn float_variants(abilities: &Abilities) -> impl Iterator<Item = Variant> {
    let tiles = TILES.iter().filter(|tile| tile.shared_bytes() <= abilities.shared_bytes);
    tiles.map(Variant::Tile).chain(DIRECTS.iter().map(Variant::Direct))
}

pub fn integer_variants(abilities: &Abilities) -> impl Iterator<Item = &'static IntegerTile> {
    INTEGER_TILES.iter().filter(|tile| abilities.packed_dot || !tile.packed_dot)
}

/// Binds weights as B, and returns the strides of a panel as those of an operand of `rank`.
pub(super) fn bind_weights(dispatch: &mut Dispatch, piece: &Packed, rank: usize) -> Operand {
    let (dtype, right, unit) = match piece.encoding {
        Encoding::Dense(dtype) => (dtype, Right::DenseWeights, dtype.size()),
        Encoding::Quantized(blocks) => {
            let [scales, second] = [Section::Scales, Section::Second].map(|section| piece.section(section));
            let size = blocks.table.size();
            dispatch.set(&[
                (word::SCALES, scales.0 / size),
                (word::SECOND, second.0 / size),
                (word::TABLE_STEP, scales.1 / size),
            ]);
            dispatch
                .set(&[(word::GROUP_SHIFT, blocks.group_shift as usize), (word::ZERO, blocks.zero.to_bits() as usize)]);
            dispatch.flags[flag::SECOND] = blocks.second as u32;
            (blocks.table, if blocks.bits == 4 { Right::FourBit } else { Right::EightBit }, 4)
        }
    };
    dispatch.bind(Binding::Buffer(piece.buffer), access::ALIGNED + dtype as u32);
    dispatch.flags[flag::RIGHT] = right as u32;
    dispatch.set(&[(word::PANEL_STEP, piece.section(Section::Values).1 / unit)]);
    let mut panel = Operand { source: Source::Buffer(piece.buffer), ..Operand::float(0.0, rank) };
    panel.strides[rank - 2..].copy_from_slice(&[PANEL, 1]);
    panel
}

/// The columns of a product that one dispatch computes.
struct Part<'a> {
    op: &'a Product,
    piece: Option<&'a Packed>,
    planes: usize,
    first_column: usize,
    columns: usize,
    right: Right,
}

/// How a product is cut into workgroups.
#[derive(Clone, Copy)]
struct Cut {
    shader: &'static str,
    /// The rows and columns of a workgroup, and its part of K.
    size: [usize; 2],
    span: usize,
    /// For the direct kernels: log2 of the units along K, and across.
    shifts: [usize; 2],
    /// Microseconds on the GPU that the model was fitted to.
    time: f32,
}

pub(super) fn plan(planner: &mut Planner, op: &Product, out: Output) {
    let planes = op.batch().iter().product();
    let mut add = |piece: Option<&Packed>, right| {
        let (first_column, columns) = piece.map_or((0, op.n()), |piece| (piece.first_column, piece.columns));
        let part = Part { op, piece, planes, first_column, columns, right };
        match &op.epilogue {
            Epilogue::Float(epilogue) => part.float(planner, epilogue, Binding::Buffer(out.buffer)),
            Epilogue::Integer(epilogue) => part.integer(planner, epilogue, out),
        }
    };
    match &op.b {
        Rhs::Matrix(b) if b.row_step() < b.step() || op.n() == 1 => add(None, Right::Transposed),
        Rhs::Matrix(_) => add(None, Right::Matrix),
        Rhs::Image(..) => add(None, Right::Image),
        Rhs::Packed { pieces, .. } => pieces.iter().for_each(|piece| add(Some(piece), Right::DenseWeights)),
    }
}

impl Part<'_> {
    fn tiles(&self, size: [usize; 2]) -> [usize; 2] {
        [self.op.m().div_ceil(size[0]), self.columns.div_ceil(size[1])]
    }

    fn splits(&self, cut: &Cut) -> usize {
        self.op.k.div_ceil(cut.span).max(1)
    }

    /// The words of one split's partial sums.
    fn partial_words(&self) -> usize {
        (self.planes * self.op.m()).saturating_mul(self.columns.next_multiple_of(4))
    }

    /// A dispatch with A and B bound. `reads_columns` says that it takes a transposed B along K.
    fn start(&self, cut: &Cut, reads_columns: bool) -> (Dispatch, usize) {
        let (op, mut dispatch) = (self.op, Dispatch::new(cut.shader));
        let rank = op.shape.len();
        dispatch.read_rows(&op.a);
        dispatch.flags[flag::RIGHT] = self.right as u32;
        let b = match (&op.b, self.piece) {
            (Rhs::Matrix(b), _) => {
                dispatch.read(b, Some(rank - 1 - usize::from(reads_columns && self.right == Right::Transposed)));
                *b
            }
            (Rhs::Image(image, window), _) => {
                dispatch.read(image, None);
                dispatch.set_window(window);
                dispatch.set(&[(word::CHANNEL_STEP, image.strides[rank - 2])]);
                *image
            }
            (_, piece) => bind_weights(&mut dispatch, piece.expect("a piece of the weights"), rank),
        };
        dispatch.table(0, op.batch(), &[op.a, b]);
        let [down, across] = self.tiles(cut.size);
        self.describe_result(&mut dispatch);
        dispatch.set(&[(DEPTH, op.k), (SPAN, cut.span), (TEAM_SHIFT, cut.shifts[0]), (SPACING_SHIFT, cut.shifts[1])]);
        dispatch.set(&[(word::PLANES, self.planes), (word::ROW_TILES, down), (word::COLUMN_TILES, across)]);
        (dispatch, self.planes * down * across * self.splits(cut))
    }

    fn describe_result(&self, dispatch: &mut Dispatch) {
        dispatch.set(&[
            (ROWS, self.op.m()),
            (COLUMNS, self.columns),
            (ROW_LENGTH, self.op.n()),
            (FIRST_COLUMN, self.first_column),
        ]);
    }

    /// Binds operands of the epilogue, and describes them in a table.
    fn add_operands<const N: usize>(&self, dispatch: &mut Dispatch, table: usize, operands: [Operand; N]) {
        let operands = operands.map(|x| x.skip_columns(self.first_column));
        operands.iter().for_each(|x| dispatch.read_rows(x));
        dispatch.table(table, self.op.batch(), &operands);
    }

    fn add_epilogue(&self, dispatch: &mut Dispatch, epilogue: &FloatEpilogue) {
        self.add_operands(dispatch, 1, [epilogue.c, epilogue.bias]);
        dispatch
            .set(&[(word::ALPHA, epilogue.alpha.to_bits() as usize), (word::BETA, epilogue.beta.to_bits() as usize)]);
        dispatch.flags[flag::FINISH] = epilogue.activation as u32;
    }

    fn float(&self, planner: &mut Planner, epilogue: &FloatEpilogue, out: Binding) {
        let (abilities, op) = (planner.abilities, self.op);
        let usable = |variant: &Variant| self.right != Right::Image || matches!(variant, Variant::Tile(_));
        let chosen = planner
            .choices
            .get(Class::of_float(op))
            .and_then(|index| float_variants(abilities).nth(index))
            .filter(usable);
        let suits = |variant: &Variant| match variant {
            _ if chosen.is_some() => chosen.is_some_and(|chosen| chosen.name() == variant.name()),
            Variant::Tile(tile) => abilities.large || *tile == &TILES[0],
            Variant::Direct(direct) => {
                usable(variant)
                    && (op.m() <= 2 * direct.rows || abilities.large || !direct.teams)
                    && if direct.teams { direct.rows > 1 || op.m() <= 2 } else { op.k <= 8 }
            }
        };
        let cuts = float_variants(abilities).filter(suits).map(|variant| (variant, self.best_cut(abilities, variant)));
        let (variant, cut) = cuts.min_by(|a, b| a.1.time.total_cmp(&b.1.time)).expect("the modest tile always fits");

        let (mut dispatch, workgroups) = self.start(&cut, matches!(variant, Variant::Direct(_)));
        dispatch.flags[flag::LONG_K] = (cut.span >> cut.shifts[0] > LONGEST_SUM).into();
        if let Variant::Tile(tile) = variant {
            dispatch.flags[flag::A_TRANSPOSED] = (op.m() > 1 && op.a.row_step() < op.a.step()).into();
            dispatch.flags[flag::RAGGED_K] = (!op.k.is_multiple_of(tile.depth)).into();
            // The rows of partial sums are padded to whole quads.
            if self.splits(&cut) > 1 || [op.n(), self.first_column, self.columns].iter().all(|words| words % 4 == 0) {
                dispatch.shader = tile.quad_shader;
            }
        }
        if self.splits(&cut) == 1 {
            self.add_epilogue(&mut dispatch, epilogue);
            return planner.launch(dispatch, out, workgroups, 1);
        }
        let (nothing, partials) =
            (Operand::float(0.0, op.shape.len()), planner.temporary(self.splits(&cut) * self.partial_words()));
        self.add_epilogue(
            &mut dispatch,
            &FloatEpilogue { alpha: 1.0, beta: 0.0, c: nothing, bias: nothing, activation: Function::Identity },
        );
        dispatch.set(&[(ROW_LENGTH, self.columns.next_multiple_of(4)), (FIRST_COLUMN, 0)]);
        planner.launch(dispatch, partials, workgroups, 1);

        let mut second = Dispatch::new("add-splits");
        second.bind(partials, 0);
        second.bind(Binding::None, 0);
        self.add_epilogue(&mut second, epilogue);
        self.describe_result(&mut second);
        second.set(&[(SPAN, self.splits(&cut))]);
        planner.launch_units(second, out, self.partial_words() / 4);
    }

    /// The fastest split of K for a variant.
    fn best_cut(&self, abilities: &Abilities, variant: Variant) -> Cut {
        let most = (MAX_PARTIAL_BYTES / 4 / self.partial_words()).min(self.op.k / (2 * SPLIT_UNIT)).min(256);
        // Once the GPU is full, splitting only adds work.
        let most = most.min(abilities.busy_units() * 64 / self.partial_words());
        let candidates =
            [1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128, 256].into_iter().filter(|&splits| splits <= most.max(1));
        let cuts = candidates
            .map(|splits| self.cut(abilities, variant, self.op.k.div_ceil(splits).max(1).next_multiple_of(SPLIT_UNIT)));
        cuts.min_by(|a, b| a.time.total_cmp(&b.time)).expect("one split is always allowed")
    }

    fn cut(&self, abilities: &Abilities, variant: Variant, span: usize) -> Cut {
        let mut cut = Cut { shader: variant.name(), size: [0; 2], span, shifts: [0; 2], time: 0.0 };
        // The steps of a workgroup, the time of one when it waits for memory, and its time when the core is busy.
        let (steps, latency, work) = match variant {
            Variant::Tile(tile) => {
                cut.size = tile.size();
                let [rows, columns] = cut.size.map(|extent| extent as f32);
                let (own, depth) = ([tile.rows as f32, 4.0 * tile.quads as f32], tile.depth as f32);
                let instructions =
                    rows * columns * depth * (1.0 + model::SHARED_READ * (own[0] + own[1]) / (own[0] * own[1]));
                let work = (instructions + model::STAGING * (rows + columns) * depth) / model::RATE;
                ((span.div_ceil(tile.depth) + 1) as f32, model::SLAB_LATENCY, work)
            }
            Variant::Direct(direct) => {
                let quantized = self.piece.is_some_and(|piece| matches!(piece.encoding, Encoding::Quantized(_)));
                let steps = span.min(self.op.k).div_ceil(if quantized { MIN_GROUP } else { 4 }).max(1);
                // Neighbouring units should read neighbouring memory.
                let adjacent = match self.right {
                    Right::Transposed if direct.teams => 1,
                    Right::DenseWeights if direct.teams => PANEL / 4,
                    _ => 8,
                };
                let quads = self.columns.div_ceil(4).next_power_of_two();
                let team = if direct.teams {
                    steps.div_ceil(2).next_power_of_two().min(direct.units / adjacent.min(quads))
                } else {
                    1
                };
                let down =
                    self.op.m().div_ceil(direct.rows).next_power_of_two().min((direct.units / team / adjacent).max(1));
                let across = direct.units / team / down;
                (cut.size, cut.shifts) = ([down * direct.rows, 4 * across], [log2(team), log2(across)]);
                let per_step = if quantized { 4.0 } else { 1.0 };
                let work =
                    per_step * direct.units as f32 * (model::DIRECT_STEP + model::DIRECT_ROW * direct.rows as f32)
                        / model::RATE;
                (steps.div_ceil(team) as f32 + 1.0, model::DIRECT_LATENCY + work, work)
            }
        };
        let ([down, across], splits) = (self.tiles(cut.size), self.splits(&cut) as f32);
        let cores = (abilities.busy_units() / 1024) as f32;
        let rounds = ((self.planes * down * across) as f32 * splits / cores).ceil();
        cut.time = steps * latency.max(rounds * work + model::STEP_OVERHEAD);
        if splits > 1.0 {
            cut.time +=
                model::SECOND_PASS + splits * (model::SPLIT + self.partial_words() as f32 / (model::WORDS * cores));
        }
        cut
    }

    fn integer(&self, planner: &mut Planner, epilogue: &IntegerEpilogue, out: Output) {
        let abilities = planner.abilities;
        let fills = |tile: &&IntegerTile| {
            tile.side == 8 || abilities.large && self.planes * self.tiles([64; 2]).iter().product::<usize>() >= 100
        };
        let chosen = Class::of_integer(self.op).and_then(|class| planner.choices.get(class));
        let tile = chosen
            .and_then(|index| integer_variants(abilities).nth(index))
            .or(integer_variants(abilities).filter(fills).last());
        let tile = tile.expect("the first needs no feature");
        let cut =
            Cut { shader: tile.name, size: [4 * tile.side; 2], span: self.op.k.max(1), shifts: [0; 2], time: 0.0 };

        let (mut dispatch, workgroups) = self.start(&cut, false);
        self.add_operands(&mut dispatch, 1, [epilogue.a_zero, epilogue.b_zero, epilogue.bias]);
        self.add_operands(&mut dispatch, 2, [epilogue.factor, epilogue.term]);
        dispatch.flags[flag::FINISH] =
            epilogue.mode as u32 + if out.dtype == DType::F32 { flag::FLOAT_RESULT } else { 0 };
        let [low, high] = epilogue.clamp.map(|bits| bits as usize);
        dispatch.set(&[(word::LAST, epilogue.last as u32 as usize), (word::CLAMP_LOW, low), (word::CLAMP_HIGH, high)]);
        planner.launch(dispatch, Binding::Buffer(out.buffer), workgroups, 1);
    }
}

/// The model of a product's time, fitted to an H100. Times are in microseconds, and work is in multiply-adds.
mod model {
    /// The multiply-adds of one core in a microsecond.
    pub const RATE: f32 = 232_000.0;
    /// The cost of reading a value from shared memory, and of bringing one there.
    pub const SHARED_READ: f32 = 1.2;
    pub const STAGING: f32 = 8.0;
    /// The least that a slab takes, and what a direct step takes beyond its work when nothing else runs on the core.
    pub const SLAB_LATENCY: f32 = 0.55;
    pub const DIRECT_LATENCY: f32 = 0.5;
    /// The part of a step that other workgroups do not hide.
    pub const STEP_OVERHEAD: f32 = 0.25;
    /// The cost of a direct step, and what each of its rows adds.
    pub const DIRECT_STEP: f32 = 210.0;
    pub const DIRECT_ROW: f32 = 42.0;
    /// The second dispatch of a split product, host time included, and what each split adds to it.
    pub const SECOND_PASS: f32 = 7.0;
    pub const SPLIT: f32 = 0.1;
    /// The partial sums that one core writes and reads back in a microsecond.
    pub const WORDS: f32 = 3500.0;
}
