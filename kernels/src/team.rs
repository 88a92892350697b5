//! Who cooperates: a team of units that shares an output, from one unit, through a subgroup, to a whole workgroup.

use cubecl::prelude::*;
use webgemm_abi::kernels::UNITS;

use crate::arguments::{SharedLength, Team, TeamExpand};
use crate::lanes::{F4, Quad, U4, bits, floats};

/// This unit's number in its workgroup.
#[cube]
pub fn unit_number(#[comptime] subgroups: bool) -> u32 {
    let mut number = UNIT_POS_X;
    if comptime!(subgroups) {
        // WGSL does not say which units make up a subgroup, so each subgroup draws its own block of numbers.
        let drawn = Shared::<[Atomic<u32>]>::new_slice(1usize);
        let mut first = 0u32;
        if UNIT_POS_PLANE == 0 {
            first = drawn[0].fetch_add(PLANE_DIM);
        }
        number = plane_broadcast(first, 0u32) + UNIT_POS_PLANE;
    }
    number
}

#[cube]
impl Team {
    pub fn size(self) -> u32 {
        1 << self.size_shift()
    }

    /// The distance between the numbers of its members.
    pub fn spacing(self) -> u32 {
        1 << self.spacing_shift()
    }

    /// A unit's place in its team.
    pub fn member(self, unit: u32) -> u32 {
        (unit >> self.spacing_shift()) & (self.size() - 1)
    }

    /// The sum of the members' values, which only the first gets. Every unit of the workgroup must call it. Barriers
    /// cost more than reads, so a few members each add up many others, and then the first adds up those few.
    pub fn sum<T: Numeric>(self, own: Quad<T>, unit: u32, scratch: &mut Shared<[U4]>) -> Quad<T> {
        let (member, few) = (self.member(unit), self.size().min(8u32));
        let mut total = own;
        scratch[unit as usize] = bits::<T>(own);
        sync_cube();
        if member < few {
            for distance in range_stepped(few, self.size(), few) {
                total += Quad::<T>::reinterpret(scratch[(unit + distance * self.spacing()) as usize]);
            }
            scratch[unit as usize] = bits::<T>(total);
        }
        sync_cube();
        if member == 0 {
            for other in 1..few {
                total += Quad::<T>::reinterpret(scratch[(unit + other * self.spacing()) as usize]);
            }
        }
        sync_cube();
        total
    }

    /// The number of a unit's team, counting through workgroups of `UNITS`.
    pub fn number(self, workgroup: u32, unit: u32) -> u32 {
        // The bits of `unit` that give its place in the team are cut out.
        let low_bits = self.spacing() - 1;
        let in_workgroup = ((unit >> self.size_shift()) & !low_bits) | (unit & low_bits);
        workgroup * (comptime!(UNITS as u32) >> self.size_shift()) + in_workgroup
    }
}

/// What the units of a workgroup pass values through.
#[derive(CubeType)]
pub struct Exchange {
    unit: u32,
    slots: Shared<[U4]>,
    /// The neighbours that share a slot. They hold the same value by the time that they use it.
    sharers: u32,
    #[cube(comptime)]
    subgroups: bool,
}

#[cube]
impl Exchange {
    pub fn new(unit: u32, scratch: SharedLength, #[comptime] subgroups: bool) -> Exchange {
        Exchange { unit, slots: scratch.allocate::<U4>(), sharers: comptime!(UNITS as u32) / scratch.get(), subgroups }
    }

    /// The value of the unit whose number differs by the bit `distance`. Every unit of the workgroup must call it.
    pub fn swap(&mut self, value: U4, distance: u32) -> U4 {
        let mut other = value;
        let mut far = true;
        if comptime!(self.subgroups) {
            far = distance >= PLANE_DIM;
            if !far {
                other = plane_shuffle_xor(value, distance);
            }
        }
        if far {
            if self.unit % self.sharers == 0 {
                self.slots[(self.unit / self.sharers) as usize] = value;
            }
            sync_cube();
            other = self.slots[((self.unit ^ distance) / self.sharers) as usize];
            sync_cube();
        }
        other
    }
}

/// The side of the square that a workgroup's values are folded in.
const SIDE: u32 = UNITS.isqrt() as u32;

/// What a whole workgroup combines its units' values through. Between calls, the slots are free for other uses.
#[derive(CubeType)]
pub struct Gathering {
    pub slots: Shared<[U4]>,
    partial: Shared<[U4]>,
}

#[cube]
impl Gathering {
    pub fn new() -> Gathering {
        Gathering {
            slots: Shared::<[U4]>::new_slice(UNITS),
            partial: Shared::<[U4]>::new_slice(comptime!(SIDE as usize)),
        }
    }

    /// The greatest value or the sum, lane by lane. Every unit must call it, and every unit gets it.
    pub fn combine(&mut self, own: F4, #[comptime] finds_max: bool) -> F4 {
        self.slots[UNIT_POS_X as usize] = bits::<f32>(own);
        sync_cube();
        if UNIT_POS_X < SIDE {
            self.partial[UNIT_POS_X as usize] = bits::<f32>(fold(&self.slots, UNIT_POS_X, SIDE, SIDE, finds_max));
        }
        sync_cube();
        fold(&self.partial, 0, 1u32, SIDE, finds_max)
    }
}

/// The greatest or the sum of `count` quads of floats, which lie `step` apart from `first` on.
#[cube]
pub fn fold(
    quads: &Shared<[U4]>,
    first: u32,
    #[comptime] step: u32,
    #[comptime] count: u32,
    #[comptime] finds_max: bool,
) -> F4 {
    let mut result = floats(quads[first as usize]);
    for index in 1..count {
        let next = floats(quads[(first + index * step) as usize]);
        if finds_max {
            result = result.max(next);
        } else {
            result += next;
        }
    }
    result
}
