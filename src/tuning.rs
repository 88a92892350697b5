//! Classes of shape, and the kernel variant chosen for each by `tune()`.

use crate::op::{Epilogue, Product, Rhs};

/// Work for which one variant is likely to be best.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// Not work, but the kind of GPU.
    Device,
    ProductRow,
    ProductSkinny,
    ProductSmall,
    ProductMedium,
    ProductLarge,
    QuantizedRow,
    QuantizedSkinny,
    QuantizedLarge,
    IntegerRow,
    IntegerSkinny,
    IntegerLarge,
    ReduceShort,
    ReduceLong,
    ReduceAcross,
    /// How far a reduction of few rows is split.
    ReductionSplits,
}

/// Classes of one family share their variants.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Device,
    Product,
    Quantized,
    Integer,
    Reduce,
    Splits,
}

impl Class {
    /// These names are stored in users' tunings.
    pub const NAMES: [(&str, Self); 16] = [
        ("device-profile", Self::Device),
        ("product-row", Self::ProductRow),
        ("product-skinny", Self::ProductSkinny),
        ("product-small", Self::ProductSmall),
        ("product-medium", Self::ProductMedium),
        ("product-large", Self::ProductLarge),
        ("quantized-row", Self::QuantizedRow),
        ("quantized-skinny", Self::QuantizedSkinny),
        ("quantized-large", Self::QuantizedLarge),
        ("integer-row", Self::IntegerRow),
        ("integer-skinny", Self::IntegerSkinny),
        ("integer-large", Self::IntegerLarge),
        ("reduce-short", Self::ReduceShort),
        ("reduce-long", Self::ReduceLong),
        ("reduce-across", Self::ReduceAcross),
        ("splits-reduce", Self::ReductionSplits),
    ];

    pub fn family(self) -> Family {
        match self {
            Self::Device => Family::Device,
            Self::ReductionSplits => Family::Splits,
            Self::QuantizedRow | Self::QuantizedSkinny | Self::QuantizedLarge => Family::Quantized,
            Self::IntegerRow | Self::IntegerSkinny | Self::IntegerLarge => Family::Integer,
            Self::ReduceShort | Self::ReduceLong | Self::ReduceAcross => Family::Reduce,
            _ => Family::Product,
        }
    }

    /// The class of a product that is computed in floats.
    pub fn of_float(product: &Product) -> Self {
        let outputs: usize = product.shape.iter().product();
        match (product.m(), outputs) {
            (..=2, _) => Self::ProductRow,
            (..=32, _) => Self::ProductSkinny,
            (_, ..0x2_0000) => Self::ProductSmall,
            (_, ..0x10_0000) => Self::ProductMedium,
            _ => Self::ProductLarge,
        }
    }

    /// On a GPU, the class of a float product with quantized weights.
    pub fn of_quantized(product: &Product) -> Self {
        match product.m() {
            ..=2 => Self::QuantizedRow,
            3..=32 => Self::QuantizedSkinny,
            _ => Self::QuantizedLarge,
        }
    }

    /// On a GPU, the class of an exact product.
    pub fn of_exact(product: &Product) -> Self {
        match product.m() {
            ..=2 => Self::IntegerRow,
            3..=32 => Self::IntegerSkinny,
            _ => Self::IntegerLarge,
        }
    }

    /// On wasm, the class of a product that must be, or may be, computed in integers.
    pub fn of_integer(product: &Product) -> Option<Self> {
        let may =
            matches!(product.epilogue, Epilogue::Integer(_)) || matches!(product.b, Rhs::Packed { round_a: true, .. });
        may.then(|| if product.m() <= 32 { Self::IntegerSkinny } else { Self::IntegerLarge })
    }
}

/// For each class, an index into its family's variants, or `None` to let the planner choose.
#[derive(Clone, Default, PartialEq)]
pub struct Choices([Option<usize>; Class::NAMES.len()]);

impl Choices {
    pub fn get(&self, class: Class) -> Option<usize> {
        self.0[class as usize]
    }

    pub fn set(&mut self, class: Class, variant: Option<usize>) {
        self.0[class as usize] = variant;
    }
}
