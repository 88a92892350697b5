//! The table of elementwise functions.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A product or a convolution can apply it as it stores its result.
    Activation,
    /// Gives 0 or 1, for each case: x is less than y, equal to it, greater, or one of them is NaN.
    Comparison([u32; 4]),
    /// Gives 0 or 1, for each case: neither is true, only x is, only y is, or both are. All but zero is true.
    Logic([u32; 4]),
    Plain,
}

/// The dtypes that a function computes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Floats,
    Any,
}

pub struct FunctionRow {
    pub arity: usize,
    pub class: Class,
    pub takes: Takes,
}

const fn row(arity: usize, class: Class, takes: Takes) -> FunctionRow {
    FunctionRow { arity, class, takes }
}

table! {
    Function: FunctionRow {
        Identity = "identity" => row(1, Class::Plain, Takes::Any),
        Relu = "relu" => row(1, Class::Activation, Takes::Any),
        Relu6 = "relu6" => row(1, Class::Activation, Takes::Any),
        Gelu = "gelu" => row(1, Class::Activation, Takes::Floats),
        GeluTanh = "gelu-tanh" => row(1, Class::Activation, Takes::Floats),
        Silu = "silu" => row(1, Class::Activation, Takes::Floats),
        Sigmoid = "sigmoid" => row(1, Class::Activation, Takes::Floats),
        Tanh = "tanh" => row(1, Class::Activation, Takes::Floats),
        HardSwish = "hard-swish" => row(1, Class::Activation, Takes::Floats),
        Softplus = "softplus" => row(1, Class::Plain, Takes::Floats),
        // These three take alpha, and the last beta too.
        LeakyRelu = "leakyRelu" => row(2, Class::Plain, Takes::Floats),
        Elu = "elu" => row(2, Class::Plain, Takes::Floats),
        HardSigmoid = "hardSigmoid" => row(3, Class::Plain, Takes::Floats),
        Neg = "neg" => row(1, Class::Plain, Takes::Any),
        Abs = "abs" => row(1, Class::Plain, Takes::Any),
        Exp = "exp" => row(1, Class::Plain, Takes::Floats),
        Log = "log" => row(1, Class::Plain, Takes::Floats),
        Sqrt = "sqrt" => row(1, Class::Plain, Takes::Floats),
        Reciprocal = "reciprocal" => row(1, Class::Plain, Takes::Floats),
        Erf = "erf" => row(1, Class::Plain, Takes::Floats),
        Sin = "sin" => row(1, Class::Plain, Takes::Floats),
        Cos = "cos" => row(1, Class::Plain, Takes::Floats),
        Atan = "atan" => row(1, Class::Plain, Takes::Floats),
        Floor = "floor" => row(1, Class::Plain, Takes::Any),
        Ceil = "ceil" => row(1, Class::Plain, Takes::Any),
        Round = "round" => row(1, Class::Plain, Takes::Any),
        Sign = "sign" => row(1, Class::Plain, Takes::Any),
        Clamp = "clamp" => row(3, Class::Plain, Takes::Any),
        Add = "add" => row(2, Class::Plain, Takes::Any),
        Sub = "sub" => row(2, Class::Plain, Takes::Any),
        Mul = "mul" => row(2, Class::Plain, Takes::Any),
        Div = "div" => row(2, Class::Plain, Takes::Any),
        // The remainder with the sign of y, and that with the sign of x.
        Mod = "mod" => row(2, Class::Plain, Takes::Any),
        Fmod = "fmod" => row(2, Class::Plain, Takes::Any),
        Maximum = "maximum" => row(2, Class::Plain, Takes::Any),
        Minimum = "minimum" => row(2, Class::Plain, Takes::Any),
        Pow = "pow" => row(2, Class::Plain, Takes::Floats),
        Equal = "equal" => row(2, Class::Comparison([0, 1, 0, 0]), Takes::Any),
        NotEqual = "notEqual" => row(2, Class::Comparison([1, 0, 1, 1]), Takes::Any),
        Less = "less" => row(2, Class::Comparison([1, 0, 0, 0]), Takes::Any),
        LessEqual = "lessEqual" => row(2, Class::Comparison([1, 1, 0, 0]), Takes::Any),
        Greater = "greater" => row(2, Class::Comparison([0, 0, 1, 0]), Takes::Any),
        GreaterEqual = "greaterEqual" => row(2, Class::Comparison([0, 1, 1, 0]), Takes::Any),
        And = "logicalAnd" => row(2, Class::Logic([0, 0, 0, 1]), Takes::Any),
        Or = "logicalOr" => row(2, Class::Logic([0, 1, 1, 1]), Takes::Any),
        Xor = "logicalXor" => row(2, Class::Logic([0, 1, 1, 0]), Takes::Any),
        // y where x is not zero, and else z.
        Where = "where" => row(3, Class::Plain, Takes::Any),
        // These two are steps of softmax, and keep to its rule for -Infinity on every device. They are `x * y + z`,
        // and `exp(x - y)` for an x that is at most y.
        ScaleAndShift = "scale-and-shift" => row(3, Class::Plain, Takes::Floats),
        ExpBelow = "exp-below" => row(2, Class::Plain, Takes::Floats),
        // These two take the value, the scale and the zero point.
        Quantize = "quantize" => row(3, Class::Plain, Takes::Floats),
        Dequantize = "dequantize" => row(3, Class::Plain, Takes::Floats),
    }
}

impl Function {
    pub const MAX_ARITY: usize = 3;

    pub const fn arity(self) -> usize {
        self.row().arity
    }

    pub const fn is_activation(self) -> bool {
        matches!(self.row().class, Class::Activation)
    }

    /// Whether the GPU's short shader for chains has it. Most chains in models need no other, and each takes little code.
    pub const fn is_arithmetic(self) -> bool {
        matches!(
            self,
            Self::Identity | Self::Relu | Self::Neg | Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Where
        )
    }

    pub const fn is_logic(self) -> bool {
        matches!(self.row().class, Class::Logic(_))
    }

    /// The results of a comparison or of logic, case by case.
    pub const fn truth_table(self) -> Option<[u32; 4]> {
        if let Class::Comparison(table) | Class::Logic(table) = self.row().class { Some(table) } else { None }
    }

    /// Whether the least change in an argument can make its result jump, as it can the sine of a large angle.
    pub const fn jumps(self) -> bool {
        matches!(
            self,
            Self::Floor | Self::Ceil | Self::Round | Self::Sign | Self::Mod | Self::Fmod | Self::Sin | Self::Cos
        ) || self.truth_table().is_some()
    }

    pub const fn takes_integers(self) -> bool {
        matches!(self.row().takes, Takes::Any)
    }
}
