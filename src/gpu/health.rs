//! Failures, which a GPU reports late. Each spreads from its allocation or batch to all that was computed from it.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::rc::Rc;

use crate::error::{Error, OUT_OF_MEMORY, Result};

/// Whether an allocation, or the contents of a buffer, has failed.
#[derive(Clone, Default)]
pub struct Health(Rc<OnceCell<Error>>);

impl Health {
    pub fn failed(&self) -> bool {
        self.0.get().is_some()
    }

    pub fn check(&self) -> Result<()> {
        self.0.get().cloned().map_or(Ok(()), Err)
    }
}

/// What was made under one set of error scopes, each with what it was made from.
struct Scope {
    code: &'static str,
    results: Vec<(Vec<Health>, Health)>,
}

#[derive(Default)]
pub struct Log {
    open: Vec<(Vec<Health>, Health)>,
    /// The scopes that await their verdict, oldest first.
    waiting: VecDeque<Scope>,
    settled: u64,
    unreported: Option<Error>,
}

impl Log {
    pub fn record(&mut self, sources: Vec<Health>, result: Health) {
        self.open.push((sources, result));
    }

    /// Ends a scope, whose failure would have `code`, and returns its ticket.
    pub fn close(&mut self, code: &'static str) -> u64 {
        self.waiting.push_back(Scope { code, results: std::mem::take(&mut self.open) });
        self.last_ticket()
    }

    pub fn last_ticket(&self) -> u64 {
        self.settled + self.waiting.len() as u64
    }

    pub fn is_settled(&self, ticket: u64) -> bool {
        ticket <= self.settled
    }

    /// Takes the verdict on the oldest scope. Returns whether it failed.
    pub fn settle(&mut self, ticket: u64, error: Option<String>, out_of_memory: bool) -> bool {
        assert_eq!(ticket, self.settled + 1, "verdicts come in order");
        let scope = self.waiting.pop_front().expect("a scope for each verdict");
        self.settled = ticket;
        let code = if out_of_memory { OUT_OF_MEMORY } else { scope.code };
        let own = error.map(|message| Error::new(code, format_args!("the GPU could not make this result: {message}")));
        for (sources, result) in &scope.results {
            if let Some(failure) = sources.iter().find_map(|source| source.0.get()).or(own.as_ref()) {
                result.0.get_or_init(|| failure.clone());
                self.unreported.get_or_insert_with(|| failure.clone());
            }
        }
        own.is_some()
    }

    pub fn take_failure(&mut self) -> Result<()> {
        self.unreported.take().map_or(Ok(()), Err)
    }
}
