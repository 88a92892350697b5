//! A stage: one kernel over one grid of tiles. It is plain data, which names its memory by `Value`s.

use super::append::AppendKernel;
use super::attention::{AttentionKernel, MergeSplitsKernel};
use super::depthwise::DepthwiseKernel;
use super::embedding::EmbeddingKernel;
use super::gather::GatherKernel;
use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::map::MapKernel;
use super::normalize::NormalizeKernel;
use super::product::ProductKernel;
use super::reduce::ReduceKernel;
use super::resample::ResampleKernel;
use super::rope::RopeKernel;
use super::scan::ScanKernel;
use super::scatter::ScatterKernel;
use super::simd::V;
use super::tile::Tile;
use super::top_k::{IndicesKernel, InsertionKernel, MergeKernel, SelectKernel};
use crate::codes::DType;
use crate::op::Value;

#[derive(Clone, Debug)]
pub struct Stage {
    pub(super) kernel: Kernel,
    pub(super) inputs: InputList,
    pub(super) output: Value,
    pub(super) dtype: DType,
    pub(super) grid: Grid,
    /// That of the whole operation, or of the part of attention that the stage does.
    pub(super) cost: u64,
}

#[derive(Clone, Debug)]
pub enum Kernel {
    Map(MapKernel),
    Reduce(ReduceKernel),
    Normalize(NormalizeKernel),
    TopKInsertion(InsertionKernel),
    TopKSelect(SelectKernel),
    TopKMerge(MergeKernel),
    TopKIndices(IndicesKernel),
    Product(ProductKernel),
    Depthwise(DepthwiseKernel),
    Resample(ResampleKernel),
    Gather(GatherKernel),
    Embedding(EmbeddingKernel),
    Scatter(ScatterKernel),
    Scan(ScanKernel),
    Rope(RopeKernel),
    Append(AppendKernel),
    Attention(AttentionKernel),
    MergeSplits(MergeSplitsKernel),
}

impl Kernel {
    #[inline(never)]
    pub fn inputs(&self) -> InputList {
        match self {
            Self::Map(kernel) => kernel.inputs(),
            Self::Reduce(kernel) => kernel.inputs(),
            Self::Normalize(kernel) => kernel.inputs(),
            Self::TopKInsertion(kernel) => kernel.inputs(),
            Self::TopKSelect(kernel) => kernel.inputs(),
            Self::TopKMerge(kernel) => kernel.inputs(),
            Self::TopKIndices(kernel) => kernel.inputs(),
            Self::Product(kernel) => kernel.inputs(),
            Self::Depthwise(kernel) => kernel.inputs(),
            Self::Resample(kernel) => kernel.inputs(),
            Self::Gather(kernel) => kernel.inputs(),
            Self::Embedding(kernel) => kernel.inputs(),
            Self::Scatter(kernel) => kernel.inputs(),
            Self::Scan(kernel) => kernel.inputs(),
            Self::Rope(kernel) => kernel.inputs(),
            Self::Append(kernel) => kernel.inputs(),
            Self::Attention(kernel) => kernel.inputs(),
            Self::MergeSplits(kernel) => kernel.inputs(),
        }
    }

    /// Fills one tile. Each kernel's `run` stays out of line, so that V8 optimises it by itself.
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, scratch: &mut [V]) {
        match self {
            Self::Map(kernel) => kernel.run(inputs, tile, scratch),
            Self::Reduce(kernel) => kernel.run(inputs, tile, scratch),
            Self::Normalize(kernel) => kernel.run(inputs, tile, scratch),
            Self::TopKInsertion(kernel) => kernel.run(inputs, tile, scratch),
            Self::TopKSelect(kernel) => kernel.run(inputs, tile, scratch),
            Self::TopKMerge(kernel) => kernel.run(inputs, tile),
            Self::TopKIndices(kernel) => kernel.run(inputs, tile),
            Self::Product(kernel) => kernel.run(inputs, tile, scratch),
            Self::Depthwise(kernel) => kernel.run(inputs, tile, scratch),
            Self::Resample(kernel) => kernel.run(inputs, tile, scratch),
            Self::Gather(kernel) => kernel.run(inputs, tile, scratch),
            Self::Embedding(kernel) => kernel.run(inputs, tile, scratch),
            Self::Scatter(kernel) => kernel.run(inputs, tile, scratch),
            Self::Scan(kernel) => kernel.run(inputs, tile, scratch),
            Self::Rope(kernel) => kernel.run(inputs, tile, scratch),
            Self::Append(kernel) => kernel.run(inputs, tile, scratch),
            Self::Attention(kernel) => kernel.run(inputs, tile, scratch),
            Self::MergeSplits(kernel) => kernel.run(inputs, tile, scratch),
        }
    }
}
