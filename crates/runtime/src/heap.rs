//! Giving free heap back to the kernel.

/// glibc by itself returns only the end of its heap, so a process would stay at the size of its last burst.
pub fn release_free_pages() {
    #[cfg(target_env = "gnu")]
    {
        #[allow(unsafe_code, reason = "the standard library has no way to ask for this")]
        // SAFETY: it takes no pointer, locks each arena itself, and touches only memory that is free.
        unsafe extern "C" {
            safe fn malloc_trim(spare_bytes: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
