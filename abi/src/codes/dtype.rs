//! The table of dtypes.

/// How the bits of an element are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    Float,
    Signed,
    Unsigned,
}

pub struct DTypeRow {
    pub bytes: usize,
    pub encoding: Encoding,
    /// The typed array that holds such elements.
    pub array: &'static str,
}

const fn row(bytes: usize, encoding: Encoding, array: &'static str) -> DTypeRow {
    DTypeRow { bytes, encoding, array }
}

table! {
    DType: DTypeRow {
        F32 = "f32" => row(4, Encoding::Float, "Float32Array"),
        I32 = "i32" => row(4, Encoding::Signed, "Int32Array"),
        U32 = "u32" => row(4, Encoding::Unsigned, "Uint32Array"),
        F16 = "f16" => row(2, Encoding::Float, "Float16Array"),
        I16 = "i16" => row(2, Encoding::Signed, "Int16Array"),
        I8 = "i8" => row(1, Encoding::Signed, "Int8Array"),
        U8 = "u8" => row(1, Encoding::Unsigned, "Uint8Array"),
        Bf16 = "bf16" => row(2, Encoding::Float, "Uint16Array"),
    }
}

impl DType {
    /// Only weights may be bf16, so kernels read it and never store it.
    pub const fn is_for_tensors(self) -> bool {
        !matches!(self, Self::Bf16)
    }

    pub const fn size(self) -> usize {
        self.row().bytes
    }

    pub const fn is_float(self) -> bool {
        matches!(self.row().encoding, Encoding::Float)
    }

    /// The 32-bit type that arithmetic on this one is done in.
    pub const fn wide(self) -> Self {
        match (self.row().encoding, self.size()) {
            (Encoding::Float, _) => Self::F32,
            (Encoding::Unsigned, 4) => Self::U32,
            (Encoding::Signed | Encoding::Unsigned, _) => Self::I32,
        }
    }

    /// The least and greatest values.
    pub const fn range(self) -> (f64, f64) {
        let count = (1u64 << (8 * self.size())) as f64;
        match self.row().encoding {
            Encoding::Float => (f64::NEG_INFINITY, f64::INFINITY),
            Encoding::Signed => (-count / 2.0, count / 2.0 - 1.0),
            Encoding::Unsigned => (0.0, count - 1.0),
        }
    }
}
