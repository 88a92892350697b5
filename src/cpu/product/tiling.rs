//! The size of a product's tiles.

use super::method::{Blocking, Method};
use crate::cpu::tuning::product::{
    COLUMN_UNIT, CUTS_PER_NEW_CUT, MAX_TILE_COST, MIN_COSTED_ROWS, PLANE_COST, SKINNY_ROWS, VECTOR_ROWS,
    VECTOR_TILE_COLUMNS, float, gemv, integer,
};
use crate::cpu::workload::Workload;

/// What a method asks of its tiles. Each pair is for the rows, then the columns.
struct Limits {
    /// A tile has a multiple of `units`, and at most `most`.
    units: [usize; 2],
    most: [usize; 2],
    /// What it costs to bring in a row of A, and a column of B.
    operand_costs: [usize; 2],
    /// The most multiply-adds of a task.
    max_cost: u64,
    /// The most tasks that a thread should get, unless they would be too long.
    tasks_per_thread: usize,
}

impl Limits {
    fn of(method: &Method, m: usize, k: usize) -> Self {
        match method {
            Method::Float(blocking) => Self::of_float(blocking, m, k),
            Method::Integer(_) => Self {
                units: [integer::KERNEL_ROWS, COLUMN_UNIT],
                most: [
                    integer::MAX_TILE[0],
                    if m < integer::KERNEL_ROWS { VECTOR_TILE_COLUMNS } else { integer::MAX_TILE[1] },
                ],
                operand_costs: integer::OPERAND_COSTS,
                max_cost: integer::MAX_TILE_COST,
                tasks_per_thread: if m <= SKINNY_ROWS { integer::SKINNY_TASKS_PER_THREAD } else { usize::MAX },
            },
            Method::Gemv | Method::Tiny => Self {
                units: [gemv::MAX_ROWS, COLUMN_UNIT],
                most: [gemv::MAX_ROWS, if m <= VECTOR_ROWS { VECTOR_TILE_COLUMNS } else { gemv::MAX_TILE_COLUMNS }],
                operand_costs: [1, 1],
                max_cost: MAX_TILE_COST,
                tasks_per_thread: usize::MAX,
            },
        }
    }

    fn of_float(&Blocking { registers, depth, packs_a, packs_b, .. }: &Blocking, m: usize, k: usize) -> Self {
        let (is_vector, wide_unit) = (m <= VECTOR_ROWS, 2 * COLUMN_UNIT);
        let cached_columns = float::BLOCK_WORDS / k.min(depth) / wide_unit * wide_unit;
        let columns = cached_columns.clamp(wide_unit, float::MAX_TILE[1]);
        let cost = |packs: bool| if packs { float::PACK_COST } else { float::READ_COST };
        Self {
            units: [2 * registers.rows, if is_vector { wide_unit } else { COLUMN_UNIT }],
            most: [float::MAX_TILE[0], if is_vector && !packs_b { VECTOR_TILE_COLUMNS } else { columns }],
            operand_costs: [if k < float::SHORT_DEPTH { float::SHORT_ROW_COST } else { cost(packs_a) }, cost(packs_b)],
            max_cost: MAX_TILE_COST,
            // Short blocks read a few rows of B at a time, which needs those rows to be long.
            tasks_per_thread: if depth < float::SHORT_DEPTH { 1 } else { usize::MAX },
        }
    }
}

/// The planes, rows and columns of a tile. It starts from the largest, and cuts until they are many and short enough.
pub fn tile(method: &Method, [planes, m, n]: [usize; 3], k: usize, load: Workload) -> [usize; 3] {
    if *method == Method::Tiny {
        return [load.share(planes), m, n];
    }
    let Limits { units, most, operand_costs, max_cost, tasks_per_thread } = Limits::of(method, m, k);
    let tasks = load.tasks().min(load.threads.saturating_mul(tasks_per_thread));
    let mut cuts = [m.div_ceil(most[0]), n.div_ceil(most[1])];
    loop {
        let [rows, columns] = [(0, m), (1, n)].map(|(i, extent)| extent.div_ceil(cuts[i]).next_multiple_of(units[i]));
        let tiles = planes * m.div_ceil(rows) * n.div_ceil(columns);
        let cost = m.clamp(MIN_COSTED_ROWS, rows) as u64 * columns as u64 * k as u64;
        let (can_cut_rows, can_cut_columns) = (rows > units[0].max(gemv::MAX_ROWS), columns > units[1]);
        if tiles >= tasks && cost <= max_cost || !can_cut_rows && !can_cut_columns {
            // Small matrices go several to a task.
            return [(tiles / tasks).min((max_cost / (cost + PLANE_COST)) as usize).clamp(1, planes), rows, columns];
        }
        // Each cut brings the other operand in once more, so cut the side whose own operand costs more.
        let rows_cost_more = rows * operand_costs[0] > columns * operand_costs[1];
        let side = if can_cut_rows && (rows_cost_more || !can_cut_columns) { 0 } else { 1 };
        cuts[side] += cuts[side].div_ceil(CUTS_PER_NEW_CUT);
    }
}
