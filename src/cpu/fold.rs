//! What each reduction folds, and the SIMD loops that do it. How the input is read and shared is in `reduce`.

use super::loops::{update, zip_update};
use super::math;
use super::matrix::Matrix;
use super::simd::{SIGN, V, constant, four_times, vectors, words};
use super::tuning::reduce::{INTERLEAVED, NARROW};
use crate::codes::{DType, Reduction};

/// A partial result in each lane: a value, and for some folds a companion (an index, or a sum of exponentials).
pub type State = [V; 2];

/// The values and the companions of some outputs.
pub type States<'a> = [&'a mut [V]; 2];

/// Masks that let one loop serve several reductions.
#[derive(Clone, Copy)]
pub struct Masks {
    /// Floats: the bits to keep. Integers: all ones to keep the sign.
    keep: V,
    /// The bits to flip, so that the wanted extreme is the greatest i32.
    flip: V,
}

/// One way to combine elements.
trait Fold {
    const START: [u32; 2] = [0; 2];
    /// Whether the state has a companion.
    const PAIRED: bool = false;
    /// One element as a state.
    fn lift(masks: Masks, x: V, index: V) -> State;
    fn merge(s: State, t: State) -> State;
    /// As `merge`, where `t` comes later in the row.
    #[inline(always)]
    fn append(s: State, t: State) -> State {
        Self::merge(s, t)
    }
    /// Appends the first `count` of four elements, the first of which has `index`.
    #[inline(always)]
    fn append_some(masks: Masks, mut state: State, x: [V; 4], count: usize, index: V) -> State {
        four_times!(i => {
            if i == 0 || i < count {
                state = Self::append(state, Self::lift(masks, x[i], index.iadd(V::splat(i as u32))));
            }
        });
        state
    }
    /// A faster way through the start of four runs, if there is one: their states, and the vectors that it took.
    #[inline(always)]
    fn head_start(_: Masks, _: [&[V]; 4]) -> Option<([State; 4], usize)> {
        None
    }
}

/// A float as an i32 that sorts in the same order, with NaN above all.
#[inline(always)]
fn float_key(masks: Masks, x: V) -> V {
    // Adding zero turns -0 into 0, so that the two tie.
    let x = x.and(masks.keep).fadd(V::ZERO);
    ordered(x).xor(masks.flip).imax(x.fne(x).xor(constant!(SIGN)))
}

/// Flips the magnitude of a negative float, so that it sorts as an i32. It is its own inverse.
#[inline(always)]
fn ordered(x: V) -> V {
    x.xor(x.shift_signed(31).shift_right(1))
}

#[inline(always)]
fn integer_key(masks: Masks, x: V) -> V {
    masks.keep.select(x, x.iabs()).xor(masks.flip)
}

/// Whether an element settles `any` or `all`. It is a mask of the zeros, or with `flip`, of the others.
#[inline(always)]
fn is_witness(masks: Masks, x: V) -> V {
    x.and(masks.keep).ieq(V::ZERO).xor(masks.flip)
}

macro_rules! simple_folds {
    ($($name:ident: $start:expr, $lift:expr, $merge:expr;)*) => {$(
        struct $name;
        impl Fold for $name {
            const START: [u32; 2] = [$start, 0];
            #[inline(always)]
            fn lift(masks: Masks, x: V, _: V) -> State {
                let lift: fn(Masks, V) -> V = $lift;
                [lift(masks, x), V::ZERO]
            }
            #[inline(always)]
            fn merge(s: State, t: State) -> State {
                [$merge(s[0], t[0]), V::ZERO]
            }
        }
    )*};
}

simple_folds! {
    FloatMagnitudes: 0, |_, x| math::abs(x), V::fadd;
    FloatSquares: 0, |_, x| x.fmul(x), V::fadd;
    FloatProduct: 1f32.to_bits(), |_, x| x, V::fmul;
    FloatExtreme: SIGN, float_key, V::imax;
    IntegerSum: 0, integer_key, V::iadd;
    IntegerSquares: 0, |_, x| x.imul(x), V::iadd;
    IntegerProduct: 1, |_, x| x, V::imul;
    IntegerExtreme: SIGN, integer_key, V::imax;
    Witness: 0, is_witness, V::or;
}

struct FloatSum;

impl Fold for FloatSum {
    #[inline(always)]
    fn lift(_: Masks, x: V, _: V) -> State {
        [x, V::ZERO]
    }

    #[inline(always)]
    fn merge(s: State, t: State) -> State {
        [s[0].fadd(t[0]), V::ZERO]
    }

    /// A cache line of each run a turn. The fewer instructions, the more lines are on their way at once.
    #[inline(always)]
    fn head_start(_: Masks, runs: [&[V]; 4]) -> Option<([State; 4], usize)> {
        let ([a, b, c, d], mut sums) = (runs.map(|run| run.as_chunks::<4>().0), [V::ZERO; 4]);
        for (((a, b), c), d) in a.iter().zip(b).zip(c).zip(d) {
            let total = |[w, x, y, z]: &[V; 4]| w.fadd(*x).fadd(y.fadd(*z));
            sums = [0, 1, 2, 3].map(|i| sums[i].fadd(total([a, b, c, d][i])).pinned());
        }
        Some((sums.map(|sum| [sum, V::ZERO]), 4 * a.len()))
    }
}

/// The greatest key, and the index of the first element that has it.
struct Position<const FLOAT: bool>;

impl<const FLOAT: bool> Fold for Position<FLOAT> {
    // If no key beats this, all are equal, and the first element wins.
    const START: [u32; 2] = [SIGN, 0];
    const PAIRED: bool = true;

    #[inline(always)]
    fn lift(masks: Masks, x: V, index: V) -> State {
        [if FLOAT { float_key(masks, x) } else { x.xor(masks.flip) }, index]
    }

    #[inline(always)]
    fn merge(s: State, t: State) -> State {
        let better = t[0].igt(s[0]).or(t[0].ieq(s[0]).and(s[1].igt(t[1])));
        [s[0].imax(t[0]), better.select(t[1], s[1])]
    }

    #[inline(always)]
    fn append(s: State, t: State) -> State {
        [s[0].imax(t[0]), s[1].imax(t[1].and(t[0].igt(s[0])))]
    }

    /// Comparing floats as they are takes half the instructions that keys do. It is wrong for NaN, so it also sums
    /// them, and gives up if the sum is NaN.
    #[inline(always)]
    fn head_start(masks: Masks, [a, b, c, d]: [&[V]; 4]) -> Option<([State; 4], usize)> {
        if !FLOAT || a.is_empty() {
            return None;
        }
        let (sign, four, mut index) = (masks.flip.and(constant!(SIGN)), constant!(4), V::LANE_INDICES);
        let (mut best, mut total) = ([[V::float(f32::NEG_INFINITY), index]; 4], V::ZERO);
        for (((&a, &b), &c), &d) in a.iter().zip(b).zip(c).zip(d) {
            let x = [a, b, c, d].map(|x| x.xor(sign));
            best = [0, 1, 2, 3].map(|i| [best[i][0].at_least(x[i]), best[i][1].imax(index.and(best[i][0].flt(x[i])))]);
            (total, index) = (total.fadd(x[0].fadd(x[1]).fadd(x[2].fadd(x[3]))), index.iadd(four));
        }
        (!total.fne(total).any()).then(|| (best.map(|[x, index]| Self::lift(masks, x.xor(sign), index)), a.len()))
    }
}

/// The greatest value, and the sum of exponentials relative to it.
struct LogSumExp;

impl Fold for LogSumExp {
    const START: [u32; 2] = [f32::NEG_INFINITY.to_bits(), 0];
    const PAIRED: bool = true;

    #[inline(always)]
    fn lift(_: Masks, x: V, _: V) -> State {
        [x, constant!(1f32)]
    }

    // Out of line, since it is long and every loop has several.
    #[inline(never)]
    fn merge(s: State, t: State) -> State {
        let ratio = math::exp_negative(below(s[0], t[0]).or(constant!(SIGN)));
        [s[0].at_least(t[0]), s[0].flt(t[0]).select(s[1].madd(ratio, t[1]), t[1].madd(ratio, s[1]))]
    }

    #[inline(always)]
    fn append_some(_: Masks, [top, sum]: State, x: [V; 4], count: usize, _: V) -> State {
        let x = [0, 1, 2, 3].map(|i| if i < count { x[i] } else { constant!(f32::NEG_INFINITY) });
        let new_top = x.into_iter().fold(top, V::at_least);
        let [a, b, c, d, ratio] = math::exp_differences([x[0], x[1], x[2], x[3], top].map(|x| below(x, new_top)));
        [new_top, sum.madd(ratio, a.fadd(b).fadd(c.fadd(d)))]
    }

    /// With the greatest values found first, each element takes one exponential, and none waits for another.
    #[inline(always)]
    fn head_start(_: Masks, [a, b, c, d]: [&[V]; 4]) -> Option<([State; 4], usize)> {
        let steps = || a.iter().zip(b).zip(c).zip(d).map(|(((&a, &b), &c), &d)| [a, b, c, d]);
        let least = [V::splat(Self::START[0]); 4];
        let tops = steps().fold(least, |tops, x| [0, 1, 2, 3].map(|i| tops[i].at_least(x[i])));
        let sums = steps().fold([V::ZERO; 4], |sums, x| {
            let terms = math::exp_differences([0, 1, 2, 3].map(|i| below(x[i], tops[i])));
            [0, 1, 2, 3].map(|i| sums[i].fadd(terms[i]))
        });
        Some(([0, 1, 2, 3].map(|i| [tops[i], sums[i]]), a.len()))
    }
}

/// `x - top`. Equal infinities are no distance apart.
#[inline(always)]
fn below(x: V, top: V) -> V {
    x.fsub(top).and(x.fne(top))
}

/// Folds four runs of `len` elements at once, since four streams from memory are nearly twice as fast as one.
/// Lane i of the result is the state of run i, with indices that count from its start.
#[inline(never)]
fn along<F: Fold>(masks: Masks, runs: [&[V]; 4], len: usize) -> State {
    let whole = runs.map(|run| &run[..len / 4]);
    let (mut states, done) = F::head_start(masks, whole).unwrap_or(([F::START.map(V::splat); 4], 0));
    let ([a, b, c, d], four) = (whole.map(|run| &run[done..]), constant!(4));
    let mut index = V::LANE_INDICES.iadd(V::splat(4 * done as u32));
    for (((&a, &b), &c), &d) in a.iter().zip(b).zip(c).zip(d) {
        states = [0, 1, 2, 3].map(|i| F::append(states[i], F::lift(masks, [a, b, c, d][i], index)));
        index = index.iadd(four);
    }
    // Each run has four lanes of states. After a transpose, merging the vectors leaves one lane for each run.
    let [values, companions] = [0, 1].map(|part| V::transpose(states.map(|state| state[part])));
    let mut merged =
        (1..4).fold([values[0], companions[0]], |merged, lane| F::merge(merged, [values[lane], companions[lane]]));
    if !len.is_multiple_of(4) {
        for (lane, &x) in V::transpose(runs.map(|run| run[len / 4]))[..len % 4].iter().enumerate() {
            merged = F::append(merged, F::lift(masks, x, V::splat((len / 4 * 4 + lane) as u32)));
        }
    }
    merged
}

/// Folds each column of `x` into its own state. The indices of its rows count from `first`.
#[inline(never)]
fn across<F: Fold>(masks: Masks, x: Matrix, first: usize, [values, companions]: States) {
    let [rows, columns] = x.extents();
    let (values, companions) = (&mut values[..columns.div_ceil(4)], &mut companions[..columns.div_ceil(4)]);
    for row in (0..rows.div_ceil(4)).map(|quad| 4 * quad) {
        let (index, runs) = (V::splat((first + row) as u32), x.four_rows(row));
        for i in 0..values.len() {
            let state = F::append_some(masks, [values[i], companions[i]], runs.map(|run| run[i]), rows - row, index);
            values[i] = state[0];
            if F::PAIRED {
                companions[i] = state[1];
            }
        }
    }
}

/// Leaves the fold of each row of `x` in its state. Four rows at a time are transposed, so that each has a lane.
#[inline(never)]
fn short_rows<F: Fold>(masks: Masks, x: Matrix, [values, companions]: States) {
    let [rows, columns] = x.extents();
    let quads = rows.div_ceil(4);
    for (quad, (value, companion)) in values[..quads].iter_mut().zip(&mut companions[..quads]).enumerate() {
        let runs = x.four_rows(4 * quad);
        let (mut state, mut index) = (F::START.map(V::splat), V::ZERO);
        for i in 0..columns.div_ceil(4) {
            state = F::append_some(masks, state, V::transpose(runs.map(|run| run[i])), columns - 4 * i, index);
            index = index.iadd(constant!(4));
        }
        *value = state[0];
        if F::PAIRED {
            *companion = state[1];
        }
    }
}

/// The loops of one reduction for one domain.
#[derive(Clone, Copy)]
pub struct Folder {
    kind: Reduction,
    float: bool,
    pub masks: Masks,
    pub start: [u32; 2],
    pub along: fn(Masks, [&[V]; 4], usize) -> State,
    across: fn(Masks, Matrix, usize, States),
    pub short_rows: fn(Masks, Matrix, States),
    pub merge: fn(State, State) -> State,
}

impl Folder {
    pub fn new(kind: Reduction, domain: DType) -> Self {
        use Reduction::*;
        let (float, unsigned) = (domain == DType::F32, domain == DType::U32);
        let keep = match kind {
            L1 | MaxAbs | Any | All if float => !SIGN,
            L1 | MaxAbs if !unsigned => 0,
            _ => !0,
        };
        let compares = matches!(kind, Max | Min | MaxAbs | ArgMax | ArgMin);
        let flip =
            (if matches!(kind, Min | ArgMin | Any) { !0 } else { 0 }) ^ (if unsigned && compares { SIGN } else { 0 });
        let build = match (kind, float) {
            (Sum | Mean, true) => Self::of::<FloatSum>,
            (L1, true) => Self::of::<FloatMagnitudes>,
            (Sum | Mean | L1, false) => Self::of::<IntegerSum>,
            (SumSquare | L2, true) => Self::of::<FloatSquares>,
            (SumSquare | L2, false) => Self::of::<IntegerSquares>,
            (Prod, true) => Self::of::<FloatProduct>,
            (Prod, false) => Self::of::<IntegerProduct>,
            (Max | Min | MaxAbs, true) => Self::of::<FloatExtreme>,
            (Max | Min | MaxAbs, false) => Self::of::<IntegerExtreme>,
            (ArgMax | ArgMin, true) => Self::of::<Position<true>>,
            (ArgMax | ArgMin, false) => Self::of::<Position<false>>,
            (Any | All, _) => Self::of::<Witness>,
            (LogSumExp, _) => Self::of::<self::LogSumExp>,
        };
        build(kind, float, Masks { keep: V::splat(keep), flip: V::splat(flip) })
    }

    fn of<F: Fold>(kind: Reduction, float: bool, masks: Masks) -> Self {
        Self {
            kind,
            float,
            masks,
            start: F::START,
            along: along::<F>,
            across: across::<F>,
            short_rows: short_rows::<F>,
            merge: F::merge,
        }
    }

    /// Folds each column of `x` into its own state. The indices of its rows count from `first`.
    pub fn fold_columns(&self, x: Matrix, first: usize, [values, companions]: States) {
        let [rows, columns] = x.extents();
        let is_narrow = columns < NARROW && rows >= INTERLEAVED * INTERLEAVED;
        let Some((joined, rest)) = x.join_rows(INTERLEAVED).filter(|_| is_narrow) else {
            return (self.across)(self.masks, x, first, [values, companions]);
        };
        // Narrow rows would leave lanes idle. Once they are joined, each column has a state for each of their places.
        let mut wide = self.start.map(|start| [V::splat(start); INTERLEAVED * NARROW / 4]);
        (self.across)(self.masks, joined, 0, wide.each_mut().map(|states| &mut states[..]));
        if self.finds_index() {
            update(&mut wide[1], |index| index.imul(V::splat(INTERLEAVED as u32)));
        }
        for place in 0..INTERLEAVED {
            let [later, theirs] = wide.each_ref().map(|states| vectors(words(states), place * columns, columns));
            for i in 0..later.len() {
                let index = V::splat((first + place) as u32);
                [values[i], companions[i]] = self.extend([values[i], companions[i]], [later[i], theirs[i]], index);
            }
        }
        if let Some(rest) = rest {
            (self.across)(self.masks, rest, first + rows / INTERLEAVED * INTERLEAVED, [values, companions]);
        }
    }

    fn finds_index(&self) -> bool {
        matches!(self.kind, Reduction::ArgMax | Reduction::ArgMin)
    }

    /// Merges `later`, whose indices count from `first` in each lane, into `state`.
    pub fn extend(&self, state: State, later: State, first: V) -> State {
        (self.merge)(state, [later[0], if self.finds_index() { later[1].iadd(first) } else { later[1] }])
    }

    /// The i32 by which an extreme is chosen.
    #[inline(always)]
    pub fn key(&self, x: V) -> V {
        if self.float { float_key(self.masks, x) } else { x.xor(self.masks.flip) }
    }

    /// Turns the states of folding `length` elements into results, in the place of their values.
    pub fn finish(&self, [values, companions]: States, length: usize) {
        let (flip, one) = (self.masks.flip, constant!(1));
        match self.kind {
            Reduction::Mean => update(values, |sum| sum.fdiv(V::float(length as f32))),
            Reduction::L2 => update(values, V::sqrt),
            Reduction::LogSumExp => zip_update(values, companions, |top, sum| top.fadd(math::log(sum))),
            Reduction::ArgMax | Reduction::ArgMin => zip_update(values, companions, |_, index| index),
            Reduction::Max | Reduction::Min | Reduction::MaxAbs if self.float => {
                update(values, |key| ordered(key.xor(flip)))
            }
            Reduction::Max | Reduction::Min | Reduction::MaxAbs => update(values, |key| key.xor(flip)),
            Reduction::Any => update(values, |found| found.and(one)),
            Reduction::All => update(values, |found| one.and_not(found)),
            Reduction::Sum | Reduction::L1 | Reduction::SumSquare | Reduction::Prod => {}
        }
    }
}
