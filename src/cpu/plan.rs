//! Planning: an `Op` becomes stages. It is pure, and each kernel makes its own choices.

use super::append::AppendKernel;
use super::attention::{AttentionKernel, MergeSplitsKernel};
use super::depthwise::DepthwiseKernel;
use super::embedding::EmbeddingKernel;
use super::gather::GatherKernel;
use super::grid::Grid;
use super::map::MapKernel;
use super::normalize::NormalizeKernel;
use super::product::{Machine, ProductKernel};
use super::reduce::{Pass, ReduceKernel};
use super::resample::ResampleKernel;
use super::rope::RopeKernel;
use super::scan::ScanKernel;
use super::scatter::ScatterKernel;
use super::stage::{Kernel, Stage};
use super::top_k::{IndicesKernel, InsertionKernel, MergeKernel, SelectKernel};
use super::tuning::normalize::SHORT_ROW;
use super::tuning::overhead;
use super::workload::Workload;
use crate::backend::Plan;
use crate::codes::DType;
use crate::op::{Append, Attention, Keys, Op, Output, TopK, Value};
use crate::tuning::Choices;

pub fn plan(op: &Op, out: &Output, threads: usize, machine: Machine, choices: &Choices) -> Plan<Stage> {
    assert!(out.part.is_none() || matches!(op, Op::Map(_)), "only a map fills a part");
    let cost = op.cost(out).saturating_add(overhead(op, out));
    let load = Workload::new(cost, threads);
    let mut stages = Stages { out, cost, list: Vec::new(), temporaries: Vec::new() };
    let variant = match op {
        Op::Map(op) => {
            let kernel = MapKernel::new(op, out);
            stages.fill_result(kernel.grid(out, load), Kernel::Map(kernel));
            "map"
        }
        Op::Reduce(op) => {
            let mut kernel = ReduceKernel::new(op);
            let variant = kernel.traversal.name();
            if let Pass::Partial = kernel.pass {
                kernel = kernel.merging(stages.fill_temporary(kernel.grid(load), Kernel::Reduce(kernel.clone())));
            }
            stages.fill_result(kernel.grid(load), Kernel::Reduce(kernel));
            variant
        }
        Op::Normalize(op) => {
            let kernel = NormalizeKernel(op.clone());
            stages.fill_result(kernel.grid(out.len, load), Kernel::Normalize(kernel));
            op.kind.name()
        }
        Op::TopK(op) => plan_top_k(op, &mut stages, load),
        Op::Product(product) => {
            let mut variant = "";
            for piece in 0..op.weights().len().max(1) {
                let kernel = ProductKernel::new(product, piece, machine, choices);
                variant = kernel.method.name();
                stages.fill_result(kernel.grid(product, load), Kernel::Product(kernel));
            }
            variant
        }
        Op::Depthwise(op) => {
            let kernel = DepthwiseKernel::new(op);
            stages.fill_result(kernel.grid(load), Kernel::Depthwise(kernel));
            "depthwise"
        }
        Op::Resample(op) => {
            let kernel = ResampleKernel(*op);
            stages.fill_result(kernel.grid(out.len, load), Kernel::Resample(kernel));
            "resample"
        }
        Op::Gather(op) => {
            let kernel = GatherKernel(op.clone());
            stages.fill_result(kernel.grid(out.len, load), Kernel::Gather(kernel));
            "gather"
        }
        Op::Embedding(op) => {
            for piece in &op.pieces {
                let kernel = EmbeddingKernel::new(op, piece);
                stages.fill_result(kernel.grid(out.len, load), Kernel::Embedding(kernel));
            }
            "embedding"
        }
        Op::Scatter(op) => {
            let kernel = ScatterKernel(op.clone());
            stages.fill_result(kernel.grid(out.len, load), Kernel::Scatter(kernel));
            "scatter"
        }
        Op::Scan(op) => {
            let kernel = ScanKernel(*op);
            stages.fill_result(kernel.grid(out.len, load), Kernel::Scan(kernel));
            "scan"
        }
        Op::Rope(op) => {
            let kernel = RopeKernel(*op);
            stages.fill_result(kernel.grid(load), Kernel::Rope(kernel));
            "rope"
        }
        Op::Append(op) => {
            stages.append(op, load);
            "append"
        }
        Op::Attention(op) => {
            plan_attention(op, &mut stages, load);
            "attention"
        }
    };
    Plan { work: stages.list, temporaries: stages.temporaries, variant, cost, operations: 1 }
}

fn plan_top_k(op: &TopK, stages: &mut Stages, load: Workload) -> &'static str {
    let len = stages.out.len;
    if let Some(kernel) = InsertionKernel::new(op) {
        stages.fill_result(kernel.grid(len, load), Kernel::TopKInsertion(kernel));
        return "insertion";
    }
    let kernel = SelectKernel::new(op);
    let mut runs = kernel.runs;
    let mut entries = stages.fill_temporary(kernel.grid(load), Kernel::TopKSelect(kernel));
    while runs.count > 1 {
        let kernel = MergeKernel::new(entries, runs, op.k);
        runs = kernel.after;
        entries = stages.fill_temporary(kernel.grid(), Kernel::TopKMerge(kernel));
    }
    stages.fill_result(IndicesKernel::grid(len), Kernel::TopKIndices(IndicesKernel { entries }));
    "heap"
}

fn plan_attention(op: &Attention, stages: &mut Stages, load: Workload) {
    let (mut op, whole_cost) = (*op, stages.cost);
    let queries = op.batch * op.tokens * op.heads;
    if let Keys::Cached { append, .. } = op.keys
        && append.tokens > 0
    {
        let load = stages.begin_part(&Op::Append(append), 0, load.threads);
        stages.append(&append, load);
    }
    if let Some(rope) = op.query_rope() {
        let (kernel, load) =
            (RopeKernel(rope), stages.begin_part(&Op::Rope(rope), queries * op.key_size, load.threads));
        op = op.with_turned_queries(&rope, stages.fill_floats(kernel.grid(load), Kernel::Rope(kernel)));
    }

    stages.cost = whole_cost;
    let kernel = AttentionKernel::new(op, load);
    let (grid, splits) = (kernel.grid(), kernel.splits);
    if splits == 1 {
        return stages.fill_result(grid, Kernel::Attention(kernel));
    }
    let partials = stages.fill_floats(grid, Kernel::Attention(kernel));
    let merge = MergeSplitsKernel { partials, splits, queries, size: op.value_size };
    stages.cost = (splits * stages.out.len) as u64;
    stages.fill_result(merge.grid(), Kernel::MergeSplits(merge));
}

/// What a core spends on each row, plane or place in a heap, beyond [`Op::cost`].
fn overhead(op: &Op, out: &Output) -> u64 {
    let count = |shape: &[usize]| shape.iter().map(|&extent| extent as u64).product::<u64>();
    match op {
        Op::Product(op) => count(op.batch()) * (overhead::PRODUCT_PLANE + overhead::PRODUCT_ROW * op.m() as u64),
        Op::Normalize(op) => {
            let (&length, outer) = op.shape.split_last().expect("an axis");
            count(outer) * overhead::NORMALIZED_ROW * length.min(SHORT_ROW) as u64 / SHORT_ROW as u64
        }
        Op::TopK(op) => out.len as u64 * u64::from(op.k.max(2).ilog2()) * overhead::HEAP_LEVEL,
        Op::Depthwise(op) => {
            let each = overhead::DEPTHWISE_PLANE + overhead::DEPTHWISE_TAP * op.window.taps() as u64;
            count(&op.planes).saturating_mul(each)
        }
        Op::Map(_) | Op::Reduce(_) | Op::Gather(_) | Op::Embedding(_) | Op::Scatter(_) => 0,
        Op::Resample(_) | Op::Scan(_) | Op::Rope(_) | Op::Append(_) | Op::Attention(_) => 0,
    }
}

/// The stages of one operation so far.
struct Stages<'a> {
    out: &'a Output,
    cost: u64,
    list: Vec<Stage>,
    temporaries: Vec<usize>,
}

impl Stages<'_> {
    #[inline(never)]
    fn fill_result(&mut self, grid: Grid, kernel: Kernel) {
        self.add(grid, kernel, self.out.value, self.out.dtype);
    }

    fn append(&mut self, op: &Append, load: Workload) {
        let kernel = AppendKernel(*op);
        self.add(kernel.grid(load), Kernel::Append(kernel), op.cache.value().expect("a buffer"), op.cache.dtype);
    }

    /// Gives the next stages the cost of `part`, with `len` results. A small part may then share a phase with others.
    fn begin_part(&mut self, part: &Op, len: usize, threads: usize) -> Workload {
        self.cost = part.cost(&Output { len, ..*self.out });
        Workload::new(self.cost, threads)
    }

    /// As `fill_temporary`, for a kernel that stores in its tile's dtype.
    fn fill_floats(&mut self, grid: Grid, kernel: Kernel) -> Value {
        let temporary = self.fill_temporary(grid, kernel);
        self.list.last_mut().expect("just added").dtype = DType::F32;
        temporary
    }

    /// Adds a stage that fills a temporary with words. Only the next stage may read it, so two take turns.
    #[inline(never)]
    fn fill_temporary(&mut self, grid: Grid, kernel: Kernel) -> Value {
        let (turn, bytes) = (self.list.len() % 2, grid.extents.into_iter().fold(4, usize::saturating_mul));
        self.temporaries.resize(self.temporaries.len().max(turn + 1), 0);
        self.temporaries[turn] = self.temporaries[turn].max(bytes);
        let temporary = Value::Temporary(turn);
        self.add(grid, kernel, temporary, DType::U32);
        temporary
    }

    #[inline(never)]
    fn add(&mut self, grid: Grid, kernel: Kernel, output: Value, dtype: DType) {
        // A stage is large, and most operations have one.
        self.list.reserve_exact(1);
        self.list.push(Stage { inputs: kernel.inputs(), kernel, output, dtype, grid, cost: self.cost });
    }
}
