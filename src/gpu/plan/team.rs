//! How many units share each output of a reduction, or each row of a softmax or a norm.

use webgemm_abi::kernels::UNITS;

use super::abilities::Abilities;
use super::arguments::{SharedLength, Team};
use super::heuristics::rows::{
    AMPLE_UNIT_STEPS, COALESCED_TEAM, COALESCED_TEAMS, MAX_LENGTH_ACROSS, MIN_UNIT_STEPS, SHORT_ROW_STEPS,
};
use super::planner::Planner;
use crate::tuning::Class;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TeamPlan {
    /// A power of two.
    pub size: usize,
    pub subgroups: bool,
}

impl TeamPlan {
    /// The quads of workgroup memory that its members exchange values through, if their numbers are `spacing` apart.
    pub fn scratch(&self, spacing: usize, abilities: &Abilities) -> SharedLength {
        let in_subgroup = if self.subgroups { abilities.subgroup_size } else { 1 };
        SharedLength(match spacing {
            _ if self.size == 1 || self.size * spacing <= in_subgroup => 1,
            // The units of a subgroup have merged their values by then.
            1 => UNITS / in_subgroup,
            _ => UNITS,
        })
    }
}

/// A plan that a tuning can name.
pub struct TeamVariant {
    pub name: &'static str,
    plan: TeamPlan,
}

pub fn variants(abilities: &Abilities) -> impl Iterator<Item = TeamVariant> {
    let variant = |name, size, subgroups| TeamVariant { name, plan: TeamPlan { size, subgroups } };
    let all = [
        variant("unit", 1, false),
        variant("team-16", 16, false),
        variant("workgroup", UNITS, false),
        variant("subgroup", abilities.subgroup_size, true),
        variant("workgroup-of-subgroups", UNITS, true),
    ];
    all.into_iter().filter(|variant| !variant.plan.subgroups || abilities.subgroup_size > 0)
}

/// The work to be shared out.
#[derive(Clone, Copy)]
pub struct Workload {
    pub teams: usize,
    /// The quads that each team reads.
    pub steps: usize,
    /// Whether a quad has one element of each of four rows.
    pub across: bool,
}

impl Workload {
    /// Across very short rows, a team that suits long ones would be nearly idle, so no tuning applies.
    fn class(&self) -> Option<Class> {
        match self.steps {
            steps if self.across => (steps > MAX_LENGTH_ACROSS).then_some(Class::ReduceAcross),
            ..=SHORT_ROW_STEPS => Some(Class::ReduceShort),
            _ => Some(Class::ReduceLong),
        }
    }

    /// The tuned team, or else the default.
    pub fn team(&self, planner: &Planner) -> TeamPlan {
        let index = self.class().and_then(|class| planner.choices.get(class));
        let tuned = index.and_then(|index| variants(planner.abilities).nth(index));
        tuned.map_or_else(|| self.default_team(planner.abilities), |variant| variant.plan)
    }

    fn default_team(&self, abilities: &Abilities) -> TeamPlan {
        let Self { teams, steps, across } = *self;
        let size_to_fill = abilities.profile.busy_units().div_ceil(teams);
        // Neighbouring units should read neighbouring memory. That takes a wide team along a row, and many teams across.
        let wanted = if across {
            size_to_fill.min(UNITS / teams.next_power_of_two().min(COALESCED_TEAMS))
        } else {
            size_to_fill.max(COALESCED_TEAM).max(steps / AMPLE_UNIT_STEPS)
        };
        let most = if across || size_to_fill > 1 { steps } else { steps.div_ceil(MIN_UNIT_STEPS) };
        let size = wanted.min(most).next_power_of_two().min(UNITS);
        // Subgroups spare barriers, which a full GPU hides anyway. There, numbering their units costs more.
        let suits_subgroups = size > 1 && !across && size <= size_to_fill;
        TeamPlan { size, subgroups: abilities.subgroup_size > 0 && suits_subgroups }
    }
}

impl Team {
    /// `size` units whose numbers are `spacing` apart. Both are powers of two.
    pub fn new(size: usize, spacing: usize) -> Self {
        Self { size_shift: size.trailing_zeros() as usize, spacing_shift: spacing.trailing_zeros() as usize }
    }
}
