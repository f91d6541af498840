//! Keeps a sync from reporting success after data was lost.
//!
//! When Linux fails to write a page back, it drops the page and tells one sync about it. Every
//! other sync succeeds: those that come later, and those that run at the same time.

use std::sync::{Mutex, OnceLock, RwLock};

use crate::sys::Errno;

/// What an error says about the file's other data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Harm {
    /// Nothing: the call was stopped or refused before it began.
    None,
    /// It may have been meant for a call that runs beside this one, but for no earlier one.
    Passing,
    /// Anything written before may be gone.
    Lasting,
}

impl Harm {
    /// For a write that syncs. A channel's does only on a file where every write does, so that no
    /// earlier one can be lost, and the JDK's contract lets it go on once there is room again.
    pub fn of_write(errno: Errno, by_channel: bool) -> Harm {
        match errno {
            Errno::ECANCELED | Errno::EINTR | Errno::EAGAIN => Harm::None,
            Errno::EINVAL | Errno::EFAULT | Errno::EFBIG => Harm::None,
            Errno::ENOSPC | Errno::EDQUOT if by_channel => Harm::Passing,
            _ => Harm::Lasting,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Durability {
    failure: OnceLock<Errno>,
    /// How many passing failures there have been, and the last.
    passing: Mutex<(u64, Option<Errno>)>,
    /// Each running sync holds this shared.
    syncs: RwLock<()>,
}

impl Durability {
    /// Fails with the error of the first sync that failed.
    #[inline]
    pub fn check(&self) -> Result<(), Errno> {
        self.failure.get().map_or(Ok(()), |&errno| Err(errno))
    }

    /// Records the failure of a sync or a durable write. NFS reports lost data by any error.
    pub fn record(&self, errno: Errno) {
        self.failure.get_or_init(|| errno);
    }

    /// Runs a call that syncs. It succeeds only if no sync before it or beside it has failed.
    pub fn run<T>(&self, sync: impl FnOnce() -> Result<T, Errno>) -> Result<T, Errno> {
        self.run_judged(sync, |_| Harm::Lasting)
    }

    /// As [`Durability::run`], for a call of which not every error is that of a sync.
    pub fn run_judged<T>(
        &self,
        sync: impl FnOnce() -> Result<T, Errno>,
        harm: impl Fn(Errno) -> Harm,
    ) -> Result<T, Errno> {
        self.check()?;
        let running = self.syncs.read().unwrap();
        let before = self.passing.lock().unwrap().0;
        let outcome = sync().inspect_err(|&errno| match harm(errno) {
            Harm::None => {}
            Harm::Passing => {
                let mut passing = self.passing.lock().unwrap();
                *passing = (passing.0 + 1, Some(errno));
            }
            Harm::Lasting => self.record(errno),
        })?;
        drop(running);
        // A sync that is still running may have been handed the error that this one missed.
        drop(self.syncs.write().unwrap());
        match *self.passing.lock().unwrap() {
            (count, Some(errno)) if count != before => Err(errno),
            _ => self.check().map(|()| outcome),
        }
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
