//! What the queue synchronises with: the standard library's types, or loom's models of them in its tests.

cfg_select! {
    all(test, feature = "loom") => {
        pub use loom::hint::spin_loop;
        pub use loom::sync::atomic;
        pub use loom::thread;

        /// Loom has none. It models the flag that publishes the value.
        pub struct OnceLock<T> {
            is_set: atomic::AtomicBool,
            value: std::sync::OnceLock<T>,
        }

        impl<T> Default for OnceLock<T> {
            fn default() -> Self {
                Self { is_set: false.into(), value: std::sync::OnceLock::new() }
            }
        }

        impl<T> OnceLock<T> {
            pub fn get(&self) -> Option<&T> {
                self.is_set.load(atomic::Ordering::Acquire).then(|| self.value.get()).flatten()
            }

            pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
                let value = self.value.get_or_init(make);
                self.is_set.store(true, atomic::Ordering::Release);
                value
            }
        }
    }
    _ => {
        pub use std::hint::spin_loop;
        pub use std::sync::{OnceLock, atomic};
        pub use std::thread;
    }
}
