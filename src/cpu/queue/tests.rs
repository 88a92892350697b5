//! The queue and the tiles under loom, which tries the interleavings of their threads. It fails a test in which two
//! threads race for an element, or in which a wake-up is lost and every thread sleeps.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::sync::Notify;
use loom::thread;

use super::sync::atomic::AtomicUsize;
use super::sync::atomic::Ordering::SeqCst;
use super::{Claim, Queue, Work};
use crate::codes::DType;
use crate::cpu::grid::Grid;
use crate::cpu::simd::V;
use crate::cpu::tile::{Buffer, Region, Tile};

const BYTES: usize = 2;

/// Some bytes, each with a cell through which loom sees who touches it.
struct Watched {
    region: Region,
    cells: [UnsafeCell<()>; BYTES],
}

// SAFETY: the cells hold nothing.
unsafe impl Sync for Watched {}

/// Each phase adds 1 to every byte, in this many tasks.
struct Increments {
    bytes: Arc<Watched>,
    tasks: &'static [usize],
}

impl Work for Increments {
    fn phases(&self) -> usize {
        self.tasks.len()
    }

    fn tasks(&self, phase: usize) -> Range<u64> {
        let first: usize = self.tasks[..phase].iter().sum();
        first as u64..(first + self.tasks[phase]) as u64
    }

    fn run(&self, claim: Claim, _: &mut [V]) {
        let Watched { region, cells } = &*self.bytes;
        let grid = Grid::new([1, 1, BYTES], [1, 1, BYTES / self.tasks[claim.phase()]]);
        // SAFETY: the buffer outlives the workers, and the claim is the only one to this tile, as the cells check.
        let mut tile = unsafe { Tile::new(*region, DType::U8, &grid, claim.task()) };
        for byte in tile.run(0, 0, tile.columns()) {
            cells[(&raw const *byte).addr() - region.start().addr()].with_mut(|_| *byte += 1);
        }
    }
}

/// What the page does in one test.
struct Page {
    queue: Queue,
    buffer: Buffer,
    bytes: Arc<Watched>,
    /// The workers' messages.
    inbox: Arc<Notify>,
}

impl Page {
    fn push(&mut self, tasks: &'static [usize], is_short: bool) {
        self.buffer.write_until(self.queue.queued() + tasks.len() as u64);
        self.queue.push(Increments { bytes: self.bytes.clone(), tasks }, is_short);
    }

    /// Waits for all the work as the JavaScript does, and then checks that each phase has reached each byte once.
    fn wait(&mut self, helps: bool) {
        let ticket = self.queue.queued();
        while self.queue.help(helps) {}
        self.queue.notify_at(ticket);
        while self.queue.finished() < ticket {
            self.inbox.wait();
            self.queue.notify_at(ticket);
        }
        self.bytes.cells.iter().for_each(|cell| cell.with(|_| {}));
        assert_eq!(self.buffer.bytes(ticket)[..BYTES], [ticket as u8; BYTES]);
    }
}

/// Runs `body` beside some workers, in every interleaving with at most this many preemptions. With two
/// busy workers, a second preemption takes a test from a second to many minutes.
fn model(workers: usize, preemptions: usize, body: fn(&mut Page)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.expect_explicit_explore = true;
    builder.check(move || {
        let mut buffer = Buffer::new(BYTES).unwrap();
        buffer.bytes_mut(0).fill(0);
        let bytes = Arc::new(Watched { region: buffer.write_until(0), cells: Default::default() });
        let mut page = Page { queue: Queue::default(), buffer, bytes, inbox: Arc::new(Notify::new()) };

        let (started, mut threads) = (Arc::new(AtomicUsize::new(0)), Vec::new());
        for worker in page.queue.hire(workers) {
            let (started, inbox) = (started.clone(), page.inbox.clone());
            let ready = move || _ = started.fetch_add(1, SeqCst);
            threads.push(thread::spawn(move || worker.serve(ready, || inbox.notify())));
        }
        while started.load(SeqCst) < workers {
            thread::yield_now();
        }
        // Starting and stopping are tried in one order only, which keeps the tests short.
        loom::explore();
        body(&mut page);
        loom::stop_exploring();
        page.queue.dismiss();
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert!(!page.queue.has_workers());
    });
}

#[test]
fn workers_share_the_phases_of_one_submission() {
    model(2, 1, |page| {
        page.push(&[2, 1, 2], false);
        page.wait(false);
    });
}

#[test]
fn a_submission_may_arrive_as_the_one_before_finishes() {
    for (workers, preemptions) in [(1, 3), (2, 1)] {
        model(workers, preemptions, |page| {
            page.push(&[2], false);
            page.push(&[1], false);
            page.wait(false);
        });
    }
}

#[test]
fn the_page_takes_the_place_of_the_reserve() {
    model(2, 2, |page| {
        page.push(&[2, 2], true);
        page.wait(true);
    });
}

#[test]
fn the_reserve_is_called_in_for_a_page_that_will_not_help() {
    model(1, 3, |page| {
        page.push(&[1, 2], true);
        page.wait(false);
    });
}

#[test]
fn the_reserve_skips_what_it_slept_through() {
    model(1, 3, |page| {
        page.push(&[2, 1], true);
        page.wait(true);
        page.push(&[2], false);
        page.wait(true);
    });
}

#[test]
fn workers_may_be_dismissed_at_work() {
    model(1, 3, |page| {
        page.push(&[2], false);
        page.queue.dismiss();
    });
}
