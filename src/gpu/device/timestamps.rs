//! The timestamp queries of a profile: a pair for each operation that is timed.

use super::buffer::create_buffer;

/// WebGPU's limit on a query set.
const QUERIES_PER_SET: usize = 4096;
const QUERY_BYTES: usize = 8;

#[derive(Default)]
pub struct Timestamps {
    sets: Vec<wgpu::QuerySet>,
    queries: usize,
}

impl Timestamps {
    /// The writes of one pass of an operation, if any. Its first pass opens a pair, and its last closes it.
    pub fn writes(
        &mut self,
        device: &wgpu::Device,
        is_first: bool,
        is_last: bool,
    ) -> Option<wgpu::ComputePassTimestampWrites<'_>> {
        if is_first {
            if self.queries.is_multiple_of(QUERIES_PER_SET) {
                let (ty, count) = (wgpu::QueryType::Timestamp, QUERIES_PER_SET as u32);
                self.sets.push(device.create_query_set(&wgpu::QuerySetDescriptor { label: None, ty, count }));
            }
            self.queries += 2;
        }
        let pair = ((self.queries - 2) % QUERIES_PER_SET) as u32;
        (is_first || is_last).then(|| wgpu::ComputePassTimestampWrites {
            query_set: self.sets.last().expect("made for the first pass"),
            beginning_of_pass_write_index: is_first.then_some(pair),
            end_of_pass_write_index: is_last.then_some(pair + 1),
        })
    }

    /// A buffer that will hold each timestamp as a u64 of nanoseconds.
    pub fn resolve(self, device: &wgpu::Device, queue: &wgpu::Queue) -> wgpu::Buffer {
        let usage = wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC;
        let buffer = create_buffer(device, self.queries * QUERY_BYTES, usage);
        let mut encoder = device.create_command_encoder(&Default::default());
        for (set, first) in self.sets.iter().zip((0..).step_by(QUERIES_PER_SET)) {
            let count = QUERIES_PER_SET.min(self.queries - first) as u32;
            encoder.resolve_query_set(set, 0..count, &buffer, (first * QUERY_BYTES) as u64);
        }
        queue.submit([encoder.finish()]);
        self.sets.iter().for_each(wgpu::QuerySet::destroy);
        buffer
    }
}
