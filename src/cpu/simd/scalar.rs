//! Vectors as arrays. This is also where each operation is defined in plain terms.

use std::array::from_fn;

use bytemuck::cast;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct V([u32; 4]);

fn mask(condition: bool) -> u32 {
    if condition { u32::MAX } else { 0 }
}

/// Defines methods by what they do to one lane, seen as the given type.
macro_rules! lanewise {
    ($($name:ident($a:ident $(, $b:ident)?: $lane:ty) = $result:expr;)*) => {
        impl V { $(
            #[inline(always)]
            pub fn $name(self $(, $b: Self)?) -> Self {
                Self(from_fn(|i| {
                    let $a: $lane = cast(self.0[i]);
                    $(let $b: $lane = cast($b.0[i]);)?
                    cast($result)
                }))
            }
        )* }
    };
}

lanewise! {
    fadd(a, b: f32) = a + b;
    fsub(a, b: f32) = a - b;
    fmul(a, b: f32) = a * b;
    fdiv(a, b: f32) = a / b;
    // As in wasm, these pass on a NaN, and -0 is less than 0.
    fmin(a, b: f32) = if b < a || b.is_nan() || a == b && b.is_sign_negative() { b } else { a };
    fmax(a, b: f32) = if a < b || b.is_nan() || a == b && b.is_sign_positive() { b } else { a };
    // These two keep `a` if either is NaN, and are one instruction on x86.
    at_most(a, b: f32) = if b < a { b } else { a };
    at_least(a, b: f32) = if a < b { b } else { a };
    flt(a, b: f32) = mask(a < b);
    feq(a, b: f32) = mask(a == b);
    fne(a, b: f32) = mask(a != b);
    sqrt(a: f32) = a.sqrt();
    floor(a: f32) = a.floor();
    ceil(a: f32) = a.ceil();
    nearest(a: f32) = a.round_ties_even();
    int_to_float(a: i32) = a as f32;
    uint_to_float(a: u32) = a as f32;
    float_to_int(a: f32) = a as i32;
    float_to_uint(a: f32) = a as u32;
    iadd(a, b: i32) = a.wrapping_add(b);
    isub(a, b: i32) = a.wrapping_sub(b);
    imul(a, b: i32) = a.wrapping_mul(b);
    imin(a, b: i32) = a.min(b);
    imax(a, b: i32) = a.max(b);
    igt(a, b: i32) = mask(a > b);
    ieq(a, b: i32) = mask(a == b);
    iabs(a: i32) = a.wrapping_abs();
    and(a, b: u32) = a & b;
    or(a, b: u32) = a | b;
    xor(a, b: u32) = a ^ b;
    and_not(a, b: u32) = a & !b;
    add_bytes(a, b: [u8; 4]) = from_fn::<u8, 4, _>(|j| a[j].wrapping_add(b[j]));
    even_bytes(a: [i8; 4]) = [i16::from(a[0]), i16::from(a[2])];
    odd_bytes(a: [i8; 4]) = [i16::from(a[1]), i16::from(a[3])];
    dot_pairs(a, b: [i16; 2]) = i32::from(a[0]) * i32::from(b[0]) + i32::from(a[1]) * i32::from(b[1]);
}

impl V {
    #[inline(always)]
    pub fn splat(bits: u32) -> Self {
        Self([bits; 4])
    }

    /// `self * b + c`, which relaxed SIMD may round once.
    #[inline(always)]
    pub fn madd(self, b: Self, c: Self) -> Self {
        self.fmul(b).fadd(c)
    }

    /// Each lane of `self` must be all ones or all zeros.
    #[inline(always)]
    pub fn select(self, then: Self, otherwise: Self) -> Self {
        then.and(self).or(otherwise.and_not(self))
    }

    #[inline(always)]
    pub fn shift_left(self, bits: u32) -> Self {
        Self(self.0.map(|a| a << bits))
    }

    #[inline(always)]
    pub fn shift_right(self, bits: u32) -> Self {
        Self(self.0.map(|a| a >> bits))
    }

    #[inline(always)]
    pub fn shift_signed(self, bits: u32) -> Self {
        Self(self.0.map(|a| (a as i32 >> bits) as u32))
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        self.0 != [0; 4]
    }

    /// Lanes of `self` and `b`, which are numbered 0 to 7.
    #[inline(always)]
    fn shuffle(self, b: Self, lanes: [usize; 4]) -> Self {
        Self(lanes.map(|i| [self, b][i / 4].0[i % 4]))
    }

    #[inline(always)]
    pub fn swap_halves(self) -> Self {
        self.shuffle(self, [2, 3, 0, 1])
    }

    #[inline(always)]
    pub fn swap_neighbours(self) -> Self {
        self.shuffle(self, [1, 0, 3, 2])
    }

    #[inline(always)]
    pub fn swap_middle(self) -> Self {
        self.shuffle(self, [0, 2, 1, 3])
    }

    #[inline(always)]
    pub fn even_lanes(self, b: Self) -> Self {
        self.shuffle(b, [0, 2, 4, 6])
    }

    #[inline(always)]
    pub fn interleave(self, b: Self) -> [Self; 2] {
        [self.shuffle(b, [0, 4, 1, 5]), self.shuffle(b, [2, 6, 3, 7])]
    }

    /// Eight i32 as i16. They must fit.
    #[inline(always)]
    pub fn narrow_ints(self, b: Self) -> Self {
        cast(cast::<_, [i32; 8]>([self, b]).map(|a| a as i16))
    }

    /// Sixteen i16 as i8. They must fit.
    #[inline(always)]
    pub fn narrow_shorts(self, b: Self) -> Self {
        cast(cast::<_, [i16; 16]>([self, b]).map(|a| a as i8))
    }

    #[inline(always)]
    pub fn pinned(self) -> Self {
        self
    }

    #[inline(always)]
    pub(super) unsafe fn load_volatile(at: *const Self) -> Self {
        // SAFETY: the caller vouches for the address.
        unsafe { *at }
    }
}
