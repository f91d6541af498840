//! Picks the cheapest way to be given completions that suits the kernel and the ring's owner.

use io_uring::IoUring;

use crate::ring::{Config, Owner};
use crate::sys::Errno;

/// When the kernel does the last part of a request, which must run on the owner's thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TaskWork {
    /// When the owner asks for completions (`DEFER_TASKRUN`, 6.1). That stalls chains while the
    /// owner computes, and keeps any other thread from using the ring.
    Deferred,
    /// At the owner's next system call or clock tick (`COOP_TASKRUN`, 5.19).
    Cooperative,
    /// At once.
    Interrupting,
}

pub(super) fn set_up(config: &Config) -> Result<(IoUring, TaskWork), Errno> {
    let mut task_work = match config.owner {
        Owner::Loop => TaskWork::Deferred,
        Owner::Any => TaskWork::Cooperative,
    };
    loop {
        let mut builder = IoUring::builder();
        match task_work {
            TaskWork::Deferred => {
                builder.setup_single_issuer().setup_defer_taskrun().setup_taskrun_flag()
            }
            TaskWork::Cooperative => builder.setup_coop_taskrun().setup_taskrun_flag(),
            TaskWork::Interrupting => &mut builder,
        };
        let built = builder.dontfork().build(config.depth as u32).map_err(Errno::from);
        task_work = match (built, task_work) {
            (Err(Errno::EINVAL), TaskWork::Deferred) => TaskWork::Cooperative,
            (Err(Errno::EINVAL), TaskWork::Cooperative) => TaskWork::Interrupting,
            (built, _) => return Ok((built?, task_work)),
        };
    }
}
