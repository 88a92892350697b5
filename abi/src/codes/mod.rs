//! The enumerations and constants that both back ends share. No code depends on the order of an enum's variants.

/// Defines an enum along with the name that users know each variant by.
macro_rules! named {
    ($(#[$doc:meta])* $kind:ident { $($(#[$variant_doc:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $kind { $($(#[$variant_doc])* $variant,)* }

        impl $kind {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];
            pub const NAMES: &[(&str, Self)] = &[$(($name, Self::$variant),)*];

            /// The number that stands for it in shaders and in TypeScript.
            pub const fn code(self) -> u32 {
                self as u32
            }

            pub const fn from_code(code: u32) -> Self {
                Self::ALL[code as usize]
            }

            pub const fn name(self) -> &'static str {
                Self::NAMES[self as usize].0
            }
        }

        impl std::fmt::Display for $kind {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }
    };
}

pub(crate) use named;

/// As `named`, with a row of facts for each variant.
macro_rules! table {
    ($kind:ident: $row:ty { $($variant:ident = $name:literal => $facts:expr,)* }) => {
        named! { $kind { $($variant = $name,)* } }

        impl $kind {
            #[inline]
            pub const fn row(self) -> $row {
                match self { $(Self::$variant => $facts,)* }
            }
        }
    };
}

pub mod dtype;
pub mod function;

pub use dtype::DType;
pub use function::Function;

named! {
    Reduction {
        Sum = "sum", Mean = "mean", L1 = "l1", SumSquare = "sumSquare", L2 = "l2", Prod = "prod",
        LogSumExp = "logSumExp", Max = "max", Min = "min", MaxAbs = "maxAbs", ArgMax = "argmax", ArgMin = "argmin",
        Any = "any", All = "all",
    }
}

named! {
    /// An operation that reduces each row and then rescales it.
    Normalization { Softmax = "softmax", Layer = "layerNorm", Rms = "rmsNorm", }
}

named! {
    /// What a product makes of a row and a column: the sum of their products, or the least or greatest of their sums.
    Semiring { SumProduct = "sum-product", MinSum = "min-sum", MaxSum = "max-sum", }
}

named! {
    /// What a cumulative sum gives: for each element the sum with it or without it, or one total for each span.
    ScanOutput { Inclusive = "inclusive", Exclusive = "exclusive", Totals = "totals", }
}

named! {
    /// What lies beyond the ends of an axis that is padded.
    PadMode { Constant = "constant", Reflect = "reflect", Edge = "edge", Wrap = "wrap", }
}

named! {
    Interpolation { Nearest = "nearest", Linear = "linear", Cubic = "cubic", }
}

named! {
    /// How a position of a resized axis is found on the original one.
    Coordinates {
        HalfPixel = "half-pixel", HalfPixelSymmetric = "half-pixel-symmetric", PytorchHalfPixel = "pytorch-half-pixel",
        AlignCorners = "align-corners", Asymmetric = "asymmetric",
    }
}

named! {
    /// Which element is the nearest to a position between two.
    Rounding { HalfDown = "half-down", HalfUp = "half-up", Floor = "floor", Ceil = "ceil", }
}

impl Semiring {
    /// The result for an empty row.
    pub const fn identity(self) -> f32 {
        match self {
            Self::SumProduct => 0.0,
            Self::MinSum => f32::INFINITY,
            Self::MaxSum => f32::NEG_INFINITY,
        }
    }
}

named! {
    /// Where quantized weights keep their zeros. A weight is `(code - zero) * scale + offset`.
    ZeroMode {
        /// All blocks share one zero, and have no offset.
        Shared = "shared",
        /// A table holds each block's zero.
        ZeroPoints = "zero-points",
        /// A table holds each block's offset.
        Offsets = "offsets",
    }
}

/// The most steps of one elementwise pass, and the most tensors that it reads.
pub const MAX_MAP_STEPS: usize = 8;
pub const MAX_MAP_INPUTS: usize = 6;
/// The most addends and factors that a float product takes in as it stores its result.
pub const MAX_EPILOGUE_TERMS: usize = 3;

/// Packed weights are stored in panels of this many columns.
pub const PANEL: usize = 8;
/// The shortest run along K that may share a scale. Quantized weights pad K to a multiple of it.
pub const MIN_GROUP: usize = 16;
/// In weights with two levels of scales, the run along K that shares the outer one.
pub const SUPER_BLOCK: usize = 256;

/// The most elements of a head, in attention and in its caches.
pub const MAX_HEAD_SIZE: usize = 256;
/// The words that follow a query's result over one split of the keys: its greatest logit, and the sum of its
/// exponentials relative to that.
pub const SPLIT_STATE: usize = 2;
/// The elements of a row that a cumulative sum takes in one go.
pub const SCAN_SPAN: usize = 2048;

/// A running f32 sum may lose 2⁻²⁴ of itself with each term, which over this many comes to 1e-3.
pub const LONGEST_SUM: usize = 1 << 14;
/// A product with a longer K is summed in stretches of this, and those are then added up.
pub const STRETCH: usize = 1 << 12;

/// The constants of gemmlowp's fixed-point tanh, which is `(1 - E) / (1 + E)` for `E = exp(-2|x|)`.
///
/// The exponent is a whole number of quarters and a fraction from -1/4 to 0. The fraction's exponential is a series of
/// the fourth order about -1/8, and each bit of the quarters multiplies that by a constant. The division is by Newton's
/// method. Qm.n is a signed number with m bits before its point and n after.
pub mod fixed_tanh {
    /// The bit of a quarter in the exponent, which is Q4.27.
    pub const QUARTER_BIT: u32 = 25;
    /// exp(-1/8) and 1/3, in Q0.31.
    pub const EXP_OF_CENTRE: i32 = 1_895_147_668;
    pub const ONE_THIRD: i32 = 715_827_883;
    /// exp(-1/4), exp(-1/2) and so on to exp(-8), in Q0.31.
    pub const EXP_OF_BITS: [i32; 6] = [1_672_461_947, 1_302_514_674, 790_015_084, 290_630_308, 39_332_535, 720_401];
    /// The reciprocal of d, from 1/2 to 1, is Q2.29 and starts as 48/17 - 32/17 d.
    pub const FIRST_GUESS: [i32; 2] = [1_515_870_810, -1_010_580_540];
    pub const RECIPROCAL_ONE: i32 = 1 << 29;
    pub const NEWTON_STEPS: u32 = 3;
}

/// Polynomials, lowest power first, fitted by weighted least squares.
pub mod fit {
    /// (exp(r) - 1 - r) / r² for |r| ≤ ln(2) / 2.
    pub const EXP: [f32; 5] = [0.5, 0.16666518, 0.041666206, 0.008368889, 0.001395048];
    /// (atanh(s) / s - 1) / s² as a polynomial in s², for |s| ≤ 0.172.
    pub const ATANH: [f32; 3] = [0.33333388, 0.19988643, 0.14939591];
    /// (tanh(x) / x - 1) / x² as a polynomial in x², for |x| ≤ [`TANH_LIMIT`].
    pub const TANH: [f32; 4] = [-0.3333296, 0.1332094, -0.052684102, 0.01645869];
    pub const TANH_LIMIT: f32 = 0.55;
    /// The log of the normal distribution's tail beyond t, for t up to [`TAIL_LIMIT`], where the tail is 1e-9.
    pub const TAIL: [f32; 10] = [
        -0.69314706,
        -0.7978907,
        -0.3182582,
        -0.036501426,
        0.005045967,
        -0.00019542931,
        -9.6056145e-05,
        2.3555753e-05,
        -2.382872e-06,
        9.478875e-08,
    ];
    pub const TAIL_LIMIT: f32 = 6.0;
    /// sin(x) / x and cos(x) as polynomials in x², for |x| ≤ π/4. These two are Taylor's.
    pub const SIN: [f32; 5] = [1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0];
    pub const COS: [f32; 5] = [1.0, -1.0 / 2.0, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40_320.0];
    /// (atan(x) / x - 1) / x² as a polynomial in x², for |x| ≤ 1.
    pub const ATAN: [f32; 8] =
        [-0.33333167, 0.19994137, -0.14214207, 0.10678929, -0.0758055, 0.043553177, -0.016580943, 0.0029745265];
    /// erf(x) / x as a polynomial in x², for |x| ≤ [`ERF_LIMIT`]. It is Taylor's.
    pub const ERF: [f32; 6] =
        [std::f32::consts::FRAC_2_SQRT_PI, -0.37612638, 0.11283792, -0.026866172, 0.005223978, -0.0008548327];
    pub const ERF_LIMIT: f32 = 0.5;
    /// The bits of 1 / 2π from 2³¹ down, as many as reduce any f32 to a fraction of a turn.
    pub const TURNS_PER_RADIAN: [u32; 7] =
        [0, 0x28be_60db, 0x9391_054a, 0x7f09_d5f4, 0x7d4d_3770, 0x36d8_a566, 0x4f10_e410];
    /// ln(2) in two parts. The first is short, so that its product with an exponent is exact.
    pub const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    /// The tanh form of gelu is `x * sigmoid(x * (a + b * x²))`.
    pub const GELU_TANH: [f32; 2] = [1.595_769_2, 0.071_354_814];
}
