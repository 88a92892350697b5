//! The buffers that hold recordings' temporaries. Replays never overlap, so all recordings share them.

use std::cell::RefCell;
use std::collections::BinaryHeap;
use std::rc::{Rc, Weak};

use crate::error::Result;
use crate::op::BufferId;
use crate::tensor::Storage;

/// A buffer serves a need that is at most this many times smaller, so a small recording keeps no huge one alive.
const MAX_OVERSIZE: usize = 4;

/// It goes with the last recording that uses it, or when it is retired. Its users must then link again.
pub struct SharedBuffer {
    storage: RefCell<Option<Rc<Storage>>>,
    bytes: usize,
}

impl SharedBuffer {
    /// `None` once it is retired.
    pub fn id(&self) -> Option<BufferId> {
        self.storage.borrow().as_ref().map(|storage| storage.buffer())
    }

    fn retire(&self) {
        self.storage.take();
    }
}

#[derive(Default)]
pub struct Workspace(Vec<Weak<SharedBuffer>>);

impl Workspace {
    pub fn retire_where(&mut self, test: &dyn Fn(BufferId) -> bool) {
        for buffer in self.0.iter().filter_map(Weak::upgrade).filter(|buffer| buffer.id().is_some_and(test)) {
            buffer.retire();
        }
    }

    /// A different buffer for each of `sizes`. A new one retires an unused one that it has outgrown, so that a series
    /// of growing shapes holds little more than its last one needs.
    pub fn borrow(
        &mut self,
        sizes: &[usize],
        allocate: &mut dyn FnMut(usize) -> Result<Rc<Storage>>,
    ) -> Result<Vec<Rc<SharedBuffer>>> {
        self.0.retain(|buffer| buffer.upgrade().is_some_and(|buffer| buffer.id().is_some()));
        let buffers: Vec<_> = self.0.iter().filter_map(Weak::upgrade).collect();
        let matches = match_sizes(sizes, &buffers.iter().map(|buffer| buffer.bytes).collect::<Vec<_>>());

        let mut borrowed = Vec::with_capacity(sizes.len());
        for (&bytes, found) in sizes.iter().zip(matches) {
            if let Match::Fits(index) = found {
                borrowed.push(buffers[index].clone());
                continue;
            }
            let new = borrowed.push_mut(Rc::new(SharedBuffer { storage: Some(allocate(bytes)?).into(), bytes }));
            self.0.push(Rc::downgrade(new));
            if let Match::Outgrows(index) = found {
                buffers[index].retire();
            }
        }
        Ok(borrowed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Match {
    Fits(usize),
    Outgrows(usize),
    Nothing,
}

/// Pairs each need with a different one of the `offered` sizes, if it can. Going upward through both finds most fits.
fn match_sizes(needs: &[usize], offered: &[usize]) -> Vec<Match> {
    let mut matches = vec![Match::Nothing; needs.len()];
    let mut offers = ascending(offered).into_iter().peekable();
    let mut too_small = Vec::new();
    for index in ascending(needs) {
        let need = needs[index];
        too_small.extend(std::iter::from_fn(|| offers.next_if(|&offer| offered[offer] < need)));
        if let Some(offer) = offers.next_if(|&offer| offered[offer].div_ceil(MAX_OVERSIZE) <= need) {
            matches[index] = Match::Fits(offer);
        } else if let Some(offer) = too_small.pop_if(|offer| need.div_ceil(MAX_OVERSIZE) <= offered[*offer]) {
            matches[index] = Match::Outgrows(offer);
        }
    }
    matches
}

/// The indices of `sizes`, from the least size to the greatest.
fn ascending(sizes: &[usize]) -> Vec<usize> {
    // A heap sorts in a tenth of the code that a slice's own sort takes.
    let by_size: BinaryHeap<_> = sizes.iter().copied().zip(0..).collect();
    by_size.into_sorted_vec().into_iter().map(|(_, index)| index).collect()
}

#[cfg(test)]
mod tests {
    use super::Match::{Fits, Nothing, Outgrows};
    use super::*;

    #[test]
    fn a_need_takes_the_least_buffer_that_fits_or_replaces_one_that_nearly_did() {
        for (needs, offered, expected) in [
            (&[100][..], &[400, 100, 200][..], &[Fits(1)][..]),
            (&[100], &[401], &[Nothing]),
            (&[100], &[25, 99], &[Outgrows(1)]),
            (&[100], &[24], &[Nothing]),
            (&[100, 90], &[95], &[Nothing, Fits(0)]),
            (&[200, 100], &[150, 50, 300], &[Fits(2), Fits(0)]),
            (&[100, 101], &[98, 99], &[Outgrows(1), Outgrows(0)]),
        ] {
            assert_eq!(match_sizes(needs, offered), expected, "{needs:?} of {offered:?}");
        }
    }
}
