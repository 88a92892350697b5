//! An enum whose variant is an override. Branches on it cost nothing, since each pipeline is compiled for one variant.

use std::marker::PhantomData;

use cubecl::prelude::*;

pub trait Enum: Copy + PartialEq + 'static {
    const ALL: &[Self];
    fn code(self) -> u32;
}

/// The variants that pass `test`.
pub fn those<E: Enum>(test: impl Fn(E) -> bool) -> Vec<E> {
    E::ALL.iter().copied().filter(|&variant| test(variant)).collect()
}

/// Each value of `fact` other than 0, with the variants that have it.
pub fn tabulate<E: Enum>(fact: impl Fn(E) -> u32) -> Vec<(u32, Vec<E>)> {
    let values: std::collections::BTreeSet<_> = E::ALL.iter().map(|&variant| fact(variant)).collect();
    values.into_iter().filter(|&value| value != 0).map(|value| (value, those(|other| fact(other) == value))).collect()
}

#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Choice<E: Enum> {
    code: u32,
    #[cube(comptime)]
    kind: PhantomData<E>,
}

impl<E: Enum> From<NativeExpand<u32>> for ChoiceExpand<E> {
    fn from(code: NativeExpand<u32>) -> Self {
        Self { code, kind: PhantomData }
    }
}

#[cube]
impl<E: Enum> Choice<E> {
    pub fn is(self, #[comptime] variant: E) -> bool {
        self.code == comptime!(variant.code())
    }

    pub fn is_any(self, #[comptime] variants: Vec<E>) -> bool {
        let is_first = self.is(comptime!(variants[0]));
        if comptime!(variants.len() == 1) {
            is_first
        } else {
            let is_later = self.is_any(comptime!(variants[1..].to_vec()));
            is_first || is_later
        }
    }

    /// The chosen variant's value in a table from [`tabulate`].
    pub fn look_up(self, #[comptime] table: Vec<(u32, Vec<E>)>) -> u32 {
        let mut value = 0u32;
        for row in comptime!(table) {
            value = select(self.is_any(comptime!(row.1.clone())), comptime!(row.0), value);
        }
        value
    }
}
