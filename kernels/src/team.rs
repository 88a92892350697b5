//! Who cooperates: a team of units that shares an output, from one unit, through a subgroup, to a whole workgroup.

use cubecl::prelude::*;

use crate::abi::word::{SPACING_SHIFT, TEAM_SHIFT};
use crate::read::{U4, named};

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
pub fn team_size(parameters: &[U4]) -> u32 {
    1 << named(parameters, TEAM_SHIFT)
}

/// The distance between the numbers of a team's members.
#[cube]
pub fn spacing(parameters: &[U4]) -> u32 {
    1 << named(parameters, SPACING_SHIFT)
}

/// A unit's place in its team.
#[cube]
pub fn member(parameters: &[U4], unit: u32) -> u32 {
    (unit >> named(parameters, SPACING_SHIFT)) & (team_size(parameters) - 1)
}

/// The number of a unit's team in its workgroup.
#[cube]
pub fn team(parameters: &[U4], unit: u32) -> u32 {
    let within = spacing(parameters) - 1;
    ((unit >> named(parameters, TEAM_SHIFT)) & !within) | (unit & within)
}

/// The value of the unit whose number differs by the bit `distance`. Every unit of the workgroup must call it.
#[cube]
pub fn exchange(value: U4, unit: u32, distance: u32, board: &mut Shared<[U4]>, #[comptime] subgroups: bool) -> U4 {
    let mut other = value;
    let mut far = true;
    if comptime!(subgroups) {
        far = distance >= PLANE_DIM;
        if !far {
            other = plane_shuffle_xor(value, distance);
        }
    }
    if far {
        board[unit as usize] = value;
        sync_cube();
        other = board[(unit ^ distance) as usize];
        sync_cube();
    }
    other
}
