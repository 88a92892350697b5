//! Recordings: lists of operations that are made once, improved by [`passes`], and replayed by `compiled`.

pub mod passes;
mod program;
mod recorder;
mod workspace;

pub use program::{Program, Step};
pub use recorder::{Recorder, Recording, as_recorded, needs_copy};
pub use workspace::{SharedBuffer, Workspace};
