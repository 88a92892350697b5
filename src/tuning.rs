//! Classes of shape, and the kernel variant chosen for each by `tune()`.

use crate::op::{Epilogue, Product, Rhs};

/// Work for which one variant is likely to be best.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    ProductRow,
    ProductSkinny,
    ProductSmall,
    ProductMedium,
    ProductLarge,
    IntegerSkinny,
    IntegerLarge,
    ReduceShort,
    ReduceLong,
    ReduceAcross,
}

/// Classes of one family share their variants.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Product,
    Integer,
    Reduce,
}

impl Class {
    /// These names are stored in users' tunings.
    pub const NAMES: [(&str, Self); 10] = [
        ("product-row", Self::ProductRow),
        ("product-skinny", Self::ProductSkinny),
        ("product-small", Self::ProductSmall),
        ("product-medium", Self::ProductMedium),
        ("product-large", Self::ProductLarge),
        ("integer-skinny", Self::IntegerSkinny),
        ("integer-large", Self::IntegerLarge),
        ("reduce-short", Self::ReduceShort),
        ("reduce-long", Self::ReduceLong),
        ("reduce-across", Self::ReduceAcross),
    ];

    pub fn family(self) -> Family {
        match self {
            Self::IntegerSkinny | Self::IntegerLarge => Family::Integer,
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

    /// The class of a product that must be, or may be, computed in integers.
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
