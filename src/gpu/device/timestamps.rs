//! The timestamp queries of a profile: a pair for each submission that is timed.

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
    pub fn next_pair(&mut self, device: &wgpu::Device) -> wgpu::ComputePassTimestampWrites<'_> {
        let first = (self.queries % QUERIES_PER_SET) as u32;
        if first == 0 {
            let (ty, count) = (wgpu::QueryType::Timestamp, QUERIES_PER_SET as u32);
            self.sets.push(device.create_query_set(&wgpu::QuerySetDescriptor { label: None, ty, count }));
        }
        self.queries += 2;
        wgpu::ComputePassTimestampWrites {
            query_set: self.sets.last().expect("just made"),
            beginning_of_pass_write_index: Some(first),
            end_of_pass_write_index: Some(first + 1),
        }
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
