//! Failures, which a GPU reports late. Each spreads from its allocation or batch to all that was computed from it.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::rc::Rc;

use wasm_bindgen::prelude::*;

use crate::error::{Error, OUT_OF_MEMORY, Result};

#[wasm_bindgen]
extern "C" {
    /// Opens WebGPU's error scopes.
    #[wasm_bindgen(js_namespace = host, js_name = beginScope)]
    fn begin_scope();
    /// Closes them. The host later gives their verdict to [`ErrorLog::settle`], in the order of the ids.
    #[wasm_bindgen(js_namespace = host, js_name = endScope)]
    fn end_scope(id: f64);
}

/// One set of error scopes. They are numbered from 1.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Hash)]
pub struct ScopeId(pub u64);

/// Whether an object, or the contents of a buffer, has failed.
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

/// The making of one object, which a driver may yet refuse. Its scope also names it, as no other is made there.
#[derive(Clone, Default)]
pub struct Creation {
    pub scope: ScopeId,
    pub health: Health,
}

/// `result` fails if its scope does, or any of its sources.
pub struct Dependency {
    pub sources: Vec<Health>,
    pub result: Health,
}

struct Scope {
    /// The code of the error if it fails.
    code: &'static str,
    dependencies: Vec<Dependency>,
}

#[derive(Default)]
pub struct ErrorLog {
    /// The scopes that await their verdict, oldest first.
    waiting: VecDeque<Scope>,
    settled: ScopeId,
    unreported: Option<Error>,
}

impl ErrorLog {
    /// Runs `body` in error scopes.
    pub fn scoped<T>(&mut self, code: &'static str, dependencies: Vec<Dependency>, body: impl FnOnce() -> T) -> T {
        begin_scope();
        let result = body();
        self.waiting.push_back(Scope { code, dependencies });
        end_scope(self.last_scope().0 as f64);
        result
    }

    /// As [`Self::scoped`], for a body that makes one object.
    pub fn create<T>(&mut self, code: &'static str, sources: Vec<Health>, body: impl FnOnce() -> T) -> (T, Creation) {
        let health = Health::default();
        let object = self.scoped(code, vec![Dependency { sources, result: health.clone() }], body);
        (object, Creation { scope: self.last_scope(), health })
    }

    fn last_scope(&self) -> ScopeId {
        ScopeId(self.settled.0 + self.waiting.len() as u64)
    }

    /// Whether the object is known to be valid.
    pub fn is_proven(&self, creation: &Creation) -> bool {
        creation.scope <= self.settled && !creation.health.failed()
    }

    /// Takes the verdict on the oldest scope. Returns whether it failed.
    pub fn settle(&mut self, id: ScopeId, error: Option<String>, out_of_memory: bool) -> bool {
        assert!(id.0 == self.settled.0 + 1, "verdicts come in order");
        let scope = self.waiting.pop_front().expect("a scope for each verdict");
        self.settled = id;
        let code = if out_of_memory { OUT_OF_MEMORY } else { scope.code };
        let own = error.map(|message| Error::new(code, format_args!("the GPU could not make this result: {message}")));
        for Dependency { sources, result } in &scope.dependencies {
            if let Some(failure) = sources.iter().find_map(|source| source.0.get()).or(own.as_ref()) {
                result.0.get_or_init(|| failure.clone());
                self.unreported.get_or_insert_with(|| failure.clone());
            }
        }
        own.is_some()
    }

    /// The first failure since the last call.
    pub fn take_failure(&mut self) -> Result<()> {
        self.unreported.take().map_or(Ok(()), Err)
    }
}
