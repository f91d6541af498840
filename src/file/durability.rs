//! Keeps a sync from reporting success after data was lost.
//!
//! When Linux fails to write a page back, it drops the page and tells one sync about it. Every
//! other sync succeeds: those that come later, and those that run at the same time.

use std::sync::{OnceLock, RwLock};

use crate::sys::Errno;

#[derive(Debug, Default)]
pub(super) struct Durability {
    failure: OnceLock<Errno>,
    /// Each running sync holds this shared.
    syncs: RwLock<()>,
}

impl Durability {
    /// Fails with the error of the first sync that failed.
    pub fn check(&self) -> Result<(), Errno> {
        self.failure.get().map_or(Ok(()), |&errno| Err(errno))
    }

    /// Records the failure of a sync or a durable write. NFS reports lost data by any error.
    pub fn record(&self, errno: Errno) {
        self.failure.get_or_init(|| errno);
    }

    /// Runs a call that syncs. It succeeds only if no sync before it or beside it has failed.
    pub fn run<T>(&self, sync: impl FnOnce() -> Result<T, Errno>) -> Result<T, Errno> {
        self.check()?;
        let running = self.syncs.read().unwrap();
        let outcome = sync().inspect_err(|&errno| self.record(errno))?;
        drop(running);
        // A sync that is still running may have been handed the error that this one missed.
        drop(self.syncs.write().unwrap());
        self.check().map(|()| outcome)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_sync_fails_when_a_slower_one_beside_it_takes_the_error() {
        let (durability, both_running) = (Durability::default(), Barrier::new(2));
        thread::scope(|scope| {
            scope.spawn(|| {
                durability.run(|| {
                    both_running.wait();
                    thread::sleep(Duration::from_millis(50));
                    Err::<(), _>(Errno::EIO)
                })
            });
            let quick = durability.run(|| {
                both_running.wait();
                Ok(())
            });
            assert_eq!(quick, Err(Errno::EIO));
        });
    }
}
