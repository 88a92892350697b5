//! Tests of the back end as a whole.

mod planning;
mod running;
