//! What each reduction computes. Its state is a value in each lane, and for some a companion: the index of an extreme,
//! or a sum of exponentials.

use cubecl::prelude::*;
use webgemm_abi::codes::{DType, Reduction};

use crate::choice::{Choice, those};
use crate::lanes::{F4, U4, bits, floats, ints};
use crate::math::{from_sort_key, log, magnitude, sort_key};

/// What is done to each element first.
#[derive(Clone, Copy, PartialEq)]
enum Prepare {
    Nothing,
    Abs,
    Square,
    /// To 1 if it is not zero, and otherwise to 0.
    Truth,
}

/// How two states become one.
#[derive(Clone, Copy, PartialEq)]
enum Merge {
    Add,
    Multiply,
    LogSumExp,
    Greatest,
    Least,
    Or,
    And,
}

/// What is made of the last state.
#[derive(Clone, Copy, PartialEq)]
enum Finish {
    Value,
    Mean,
    Sqrt,
    AddLog,
    Extreme,
    Index,
}

struct Stages {
    prepare: Prepare,
    merge: Merge,
    finish: Finish,
}

fn stages(kind: Reduction) -> Stages {
    let (prepare, merge, finish) = match kind {
        Reduction::Sum => (Prepare::Nothing, Merge::Add, Finish::Value),
        Reduction::Mean => (Prepare::Nothing, Merge::Add, Finish::Mean),
        Reduction::L1 => (Prepare::Abs, Merge::Add, Finish::Value),
        Reduction::SumSquare => (Prepare::Square, Merge::Add, Finish::Value),
        Reduction::L2 => (Prepare::Square, Merge::Add, Finish::Sqrt),
        Reduction::Prod => (Prepare::Nothing, Merge::Multiply, Finish::Value),
        Reduction::LogSumExp => (Prepare::Nothing, Merge::LogSumExp, Finish::AddLog),
        Reduction::Max => (Prepare::Nothing, Merge::Greatest, Finish::Extreme),
        Reduction::Min => (Prepare::Nothing, Merge::Least, Finish::Extreme),
        Reduction::MaxAbs => (Prepare::Abs, Merge::Greatest, Finish::Extreme),
        Reduction::ArgMax => (Prepare::Nothing, Merge::Greatest, Finish::Index),
        Reduction::ArgMin => (Prepare::Nothing, Merge::Least, Finish::Index),
        Reduction::Any => (Prepare::Truth, Merge::Or, Finish::Value),
        Reduction::All => (Prepare::Truth, Merge::And, Finish::Value),
    };
    Stages { prepare, merge, finish }
}

#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Reducer {
    pub kind: Choice<Reduction>,
    pub domain: Choice<DType>,
}

#[cube]
impl Reducer {
    fn prepares_by(self, #[comptime] prepare: Prepare) -> bool {
        self.kind.is_any(comptime!(those(|kind| stages(kind).prepare == prepare)))
    }

    fn merges_by(self, #[comptime] merge: Merge) -> bool {
        self.kind.is_any(comptime!(those(|kind| stages(kind).merge == merge)))
    }

    fn finishes_by(self, #[comptime] finish: Finish) -> bool {
        self.kind.is_any(comptime!(those(|kind| stages(kind).finish == finish)))
    }

    fn is_float(self) -> bool {
        self.domain.is(DType::F32)
    }

    /// Whether the values of its states are sort keys.
    fn compares(self) -> bool {
        self.kind.is_any(comptime!(those(|kind| matches!(stages(kind).merge, Merge::Greatest | Merge::Least))))
    }

    pub fn needs_companion(self) -> bool {
        self.kind.is_any(comptime!(those(|kind| matches!(stages(kind).finish, Finish::AddLog | Finish::Index))))
    }

    /// The value of an empty state. Its companion is 0, so if no key beats it, the first element wins.
    pub fn empty(self) -> U4 {
        let one = select(self.is_float(), comptime!(1f32.to_bits()), 1u32);
        let truth = select(self.merges_by(Merge::And), 1u32, 0u32);
        let other = select(self.merges_by(Merge::LogSumExp), comptime!(f32::MIN.to_bits()), truth);
        U4::new(select(self.merges_by(Merge::Multiply), one, other))
    }

    /// The values of the states of single elements.
    pub fn value_of(self, x: U4) -> U4 {
        let mut value = x;
        if self.prepares_by(Prepare::Square) {
            value = select(self.is_float(), bits::<f32>(floats(x) * floats(x)), x * x);
        } else if self.prepares_by(Prepare::Abs) && !self.domain.is(DType::U32) {
            value = select(self.is_float(), magnitude(x), bits::<i32>(ints(x).abs()));
        } else if self.prepares_by(Prepare::Truth) {
            value = select(self.is_float(), magnitude(x), x).min(U4::new(1));
        }
        if self.compares() {
            value = sort_key(value, self.domain, self.merges_by(Merge::Least));
        }
        value
    }

    /// The companions of the states of the single elements at `indices`.
    pub fn companion_of(self, indices: U4) -> U4 {
        select(self.merges_by(Merge::LogSumExp), bits::<f32>(F4::new(1.0f32)), indices)
    }

    pub fn merge(self, value: &mut U4, companion: &mut U4, other: U4, other_companion: U4) {
        let (a, b) = (floats(*value), floats(other));
        if self.compares() {
            let tied = select_many(value.equal(&other), other_companion.min(*companion), *companion);
            *companion = select_many(value.less_than(&other), other_companion, tied);
            *value = other.max(*value);
        } else if self.merges_by(Merge::LogSumExp) {
            // The value is the greatest element so far, and the companion the sum of exp(element - value).
            let ratio = select_many(value.equal(&other), F4::new(1.0f32), (-(a - b).abs()).exp());
            let (s, t) = (floats(*companion), floats(other_companion));
            *companion = bits::<f32>(select_many(a.less_than(&b), fma(s, ratio, t), fma(t, ratio, s)));
            *value = select_many(a.less_than(&b), other, *value);
        } else if self.merges_by(Merge::Or) {
            *value = other | *value;
        } else if self.merges_by(Merge::And) {
            *value = other & *value;
        } else if self.merges_by(Merge::Multiply) {
            *value = select(self.is_float(), bits::<f32>(a * b), *value * other);
        } else {
            *value = select(self.is_float(), bits::<f32>(a + b), *value + other);
        }
    }

    /// The results of states that have taken in `length` elements.
    pub fn finish(self, value: U4, companion: U4, length: u32) -> U4 {
        let mut result = value;
        if self.finishes_by(Finish::Index) {
            result = companion;
        } else if self.finishes_by(Finish::Extreme) {
            result = from_sort_key(value, self.domain, self.merges_by(Merge::Least));
        } else if self.finishes_by(Finish::Mean) {
            result = bits::<f32>(floats(value) / F4::new(length as f32));
        } else if self.finishes_by(Finish::Sqrt) {
            result = bits::<f32>(floats(value).sqrt());
        } else if self.finishes_by(Finish::AddLog) {
            result = bits::<f32>(floats(value) + log(floats(companion)));
        }
        result
    }
}
