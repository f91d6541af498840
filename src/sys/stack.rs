//! How much of the calling thread's stack is in use.

thread_local! {
    static MIDDLE: usize = middle();
}

/// Whether more than half of it is.
#[inline]
pub fn is_deep_in_stack() -> bool {
    let marker = 0u8;
    MIDDLE.with(|&middle| (&raw const marker as usize) < middle)
}

/// The address halfway down, or 0 if the system does not say.
#[cfg(target_os = "linux")]
fn middle() -> usize {
    let (mut lowest, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once they have been filled in, and are then freed.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut lowest, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    lowest as usize + size / 2
}

#[cfg(not(target_os = "linux"))]
fn middle() -> usize {
    // SAFETY: these only look the calling thread up.
    unsafe {
        let thread = libc::pthread_self();
        libc::pthread_get_stackaddr_np(thread) as usize - libc::pthread_get_stacksize_np(thread) / 2
    }
}
