//! Keeping glibc's heap small and quick.

/// Waits for `work` on a thread of its own, for which glibc allocates from another arena than the
/// caller's. If no thread can be started, the work is not done.
pub fn apart<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, work).ok()?;
        Some(
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        )
    })
}

/// glibc by itself returns only the end of its heap, so a process would stay at the size of its last burst.
pub fn release_free_pages() {
    #[cfg(target_env = "gnu")]
    {
        #[allow(
            unsafe_code,
            reason = "the standard library has no way to ask for this"
        )]
        // SAFETY: it takes no pointer, locks each arena itself, and touches only memory that is free.
        unsafe extern "C" {
            safe fn malloc_trim(spare_bytes: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
