//! Fail points, with which tests kill the program at each boundary between two writes.

/// Nothing, unless the `fail-points` feature is on. Then the process dies at the point whose
/// number `WIKISKILL_FAIL_AT` gives.
pub fn point() {
    #[cfg(feature = "fail-points")]
    {
        use std::sync::atomic::{AtomicUsize, Ordering};
        static PASSED: AtomicUsize = AtomicUsize::new(0);
        if std::env::var("WIKISKILL_FAIL_AT") == Ok(PASSED.fetch_add(1, Ordering::Relaxed).to_string()) {
            let _ = signal_hook::low_level::raise(signal_hook::consts::SIGKILL);
        }
    }
}
