//! The errors that reach users, as `WebGemmError`.

use std::fmt;

#[derive(Clone, Debug)]
pub struct Error {
    /// One of `WebGemmError`'s codes.
    pub code: &'static str,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    // Out of line, since there are many callers and none is hot.
    #[cold]
    #[inline(never)]
    pub fn new(code: &'static str, message: fmt::Arguments) -> Self {
        Self { code, message: message.to_string() }
    }

    /// Adds what the user can do about it.
    #[inline(never)]
    pub fn advise(self, advice: &str) -> Self {
        Self::new(self.code, format_args!("{}; {advice}", self.message))
    }
}

/// Returns an error unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $code:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::new($code, format_args!($($message)*)));
        }
    };
}

pub const INVALID: &str = "invalid-argument";
pub const MISMATCH: &str = "shape-mismatch";
pub const TOO_LARGE: &str = "too-large";
pub const OUT_OF_MEMORY: &str = "out-of-memory";

/// Prints a list as JavaScript users write it.
pub struct List<'a, T>(pub &'a [T]);

impl<T: fmt::Display> fmt::Display for List<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("[")?;
        for (i, item) in self.0.iter().enumerate() {
            write!(f, "{}{item}", if i == 0 { "" } else { ", " })?;
        }
        f.write_str("]")
    }
}

/// Prints a number as JavaScript does, which also keeps Rust's float formatting out of the download.
pub struct Number(pub f64);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        #[cfg(target_arch = "wasm32")]
        let value = String::from(js_sys::Array::of1(&self.0.into()).join(""));
        #[cfg(not(target_arch = "wasm32"))]
        let value = self.0;
        write!(f, "{value}")
    }
}

/// Finds `name` among the names of a set of choices.
pub fn choose<T: Copy>(argument: &str, name: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|choice| choice.0).collect();
        Error::new(INVALID, format_args!("{argument} is '{name}', but must be one of {}", List(&names)))
    })
}
