//! The enumerations and constants that both back ends share. The `kernels` crate includes this file too.

/// Defines an enum along with the name that users know each variant by.
macro_rules! named {
    ($(#[$doc:meta])* $kind:ident { $($variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $kind { $($variant,)* }

        impl $kind {
            pub const NAMES: &[(&str, Self)] = &[$(($name, Self::$variant),)*];
        }

        impl std::fmt::Display for $kind {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str(Self::NAMES[*self as usize].0)
            }
        }
    };
}

named! {
    DType { F32 = "f32", I32 = "i32", U32 = "u32", F16 = "f16", I16 = "i16", I8 = "i8", U8 = "u8", }
}

impl DType {
    pub const fn size(self) -> usize {
        match self {
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F16 | Self::I16 => 2,
            Self::I8 | Self::U8 => 1,
        }
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F16)
    }

    /// The 32-bit type that arithmetic on this one is done in.
    pub const fn wide(self) -> Self {
        match self {
            Self::F32 | Self::F16 => Self::F32,
            Self::U32 => Self::U32,
            _ => Self::I32,
        }
    }

    /// The least and greatest values.
    pub const fn range(self) -> (f64, f64) {
        match self {
            Self::F32 | Self::F16 => (f64::NEG_INFINITY, f64::INFINITY),
            Self::I32 => (i32::MIN as f64, i32::MAX as f64),
            Self::U32 => (0.0, u32::MAX as f64),
            Self::I16 => (-32768.0, 32767.0),
            Self::I8 => (-128.0, 127.0),
            Self::U8 => (0.0, 255.0),
        }
    }
}

named! {
    /// An elementwise function of up to three inputs. Activations are among them.
    Function {
        Identity = "cast", Relu = "relu", Relu6 = "relu6", Gelu = "gelu", GeluTanh = "gelu-tanh", Silu = "silu",
        Sigmoid = "sigmoid", Tanh = "tanh", Neg = "neg", Abs = "abs", Exp = "exp", Log = "log", Sqrt = "sqrt",
        Add = "add", Sub = "sub", Mul = "mul", Div = "div", Maximum = "maximum", Minimum = "minimum", Pow = "pow",
        Quantize = "quantize", Dequantize = "dequantize",
    }
}

impl Function {
    pub const ACTIVATIONS: &[(&str, Self)] = Self::NAMES.split_at(Self::Neg as usize).0.split_at(1).1;
}

named! {
    Reduction {
        Sum = "sum", Mean = "mean", L1 = "l1", SumSquare = "sumSquare", L2 = "l2", Prod = "prod",
        LogSumExp = "logSumExp", Max = "max", Min = "min", MaxAbs = "maxAbs", ArgMax = "argmax", ArgMin = "argmin",
    }
}

named! {
    /// An operation that reduces each row and then rescales it.
    Normalization { Softmax = "softmax", Layer = "layerNorm", Rms = "rmsNorm", }
}

named! {
    Requantize { None = "none", FixedPoint = "fixed-point", Integer = "integer", Float = "float", }
}

/// What the second table of quantized weights holds. A weight is `(code - zero) * scale + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Second {
    /// There is none: all blocks share one zero, and have no offset.
    Absent,
    Zeros,
    Offsets,
}

/// Packed weights are stored in panels of this many columns.
pub const PANEL: usize = 8;
/// The shortest run along K that may share a scale. Quantized weights pad K to a multiple of it.
pub const MIN_GROUP: usize = 16;

/// A running f32 sum may lose 2⁻²⁴ of itself with each term, which over this many comes to 1e-3.
pub const LONGEST_SUM: usize = 1 << 14;
/// A product with a longer K is summed in stretches of this, and those are then added up.
pub const STRETCH: usize = 1 << 12;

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
    /// ln(2) in two parts. The first is short, so that its product with an exponent is exact.
    pub const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    /// The tanh form of gelu is `x * sigmoid(x * (a + b * x²))`.
    pub const GELU_TANH: [f32; 2] = [1.595_769_2, 0.071_354_814];
}
