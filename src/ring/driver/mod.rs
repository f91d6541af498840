//! The interface between a ring and the system, and the choice between its two drivers.

#[cfg(target_os = "linux")]
mod aio;
mod portable;
#[cfg(target_os = "linux")]
mod uring;

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use super::table::Table;
use super::{Backend, Config, Remote, Ticket};
use crate::error::{Error, Kind, Result};
use crate::file::Descriptor;
use crate::sys::{Doorbell, Errno};

/// A kernel feature that a driver uses.
#[derive(Clone, Copy, Debug)]
pub struct Feature {
    /// What it is.
    pub name: &'static str,
    /// The version of Linux that added it.
    pub since: &'static str,
    /// Whether this kernel has it.
    pub present: bool,
}

/// Performs requests without blocking the ring's owner, and is the one place where it sleeps.
pub(super) trait Driver: Send {
    fn backend(&self) -> Backend;

    fn features(&self) -> Vec<Feature>;

    /// Whether it accepts every planned direct transfer.
    fn runs_direct_transfers(&self) -> bool;

    /// Whether it is the quicker way to a cached read of `file`, among `batch` requests submitted
    /// together. If not, the ring tries a plain call.
    fn serves_cached_reads(&self, file: &Descriptor, batch: usize) -> bool;

    /// Takes on a chain, which may be a lone request, or gives false to leave it to the workers.
    fn accept(&mut self, chain: &[Ticket], table: &mut Table) -> bool;

    /// Starts all that it has taken on.
    fn flush(&mut self, table: &mut Table) -> Result<()>;

    /// Records the requests that have finished, without waiting.
    fn collect(&mut self, table: &mut Table);

    /// Asks a submitted request to end early.
    fn cancel(&mut self, ticket: Ticket, table: &mut Table) -> Result<()>;

    /// Sleeps until a request finishes, the doorbell rings or the timeout passes, or for less.
    fn sleep(&mut self, timeout: Option<Duration>, table: &mut Table) -> Result<()>;

    /// A descriptor that is readable whenever `sleep` would return.
    fn descriptor(&mut self, table: &mut Table) -> Result<BorrowedFd<'_>>;
}

/// Opens the driver that `config` asks for. If that leaves the choice open and io_uring does not
/// work, the error that says why comes with the portable driver.
pub(super) fn open(
    config: &Config,
    doorbell: &Arc<Doorbell>,
    remote: &Arc<Remote>,
) -> Result<(Box<dyn Driver>, Option<Error>)> {
    let portable = || -> Box<dyn Driver> {
        #[cfg(target_os = "linux")]
        if config.owner == super::Owner::Loop
            && let Some(driver) = aio::Aio::new(config.depth as usize, doorbell, remote)
        {
            return Box::new(driver);
        }
        Box::new(portable::Portable::new(doorbell.clone(), remote.clone()))
    };
    if config.backend == Some(Backend::Portable) {
        return Ok((portable(), None));
    }
    #[cfg(target_os = "linux")]
    let errno = match uring::Uring::new(config, doorbell.clone(), remote.clone()) {
        Ok(driver) => return Ok((Box::new(driver), None)),
        Err(errno) => errno,
    };
    #[cfg(not(target_os = "linux"))]
    let errno = Errno::ENOSYS;

    if matches!(errno, Errno::EMFILE | Errno::ENFILE) {
        return Err(Error::os(errno, "cannot open a ring"));
    }
    let message = format!("io_uring is unavailable: {errno}. {}", cause_and_cure(errno));
    let error = Error::new(Kind::Os { errno, file: None }, message);
    match config.backend {
        None => Ok((portable(), Some(error))),
        Some(_) => Err(error),
    }
}

fn cause_and_cure(errno: Errno) -> &'static str {
    let setting = std::fs::read_to_string("/proc/sys/kernel/io_uring_disabled");
    match (errno, setting.as_deref().map(str::trim)) {
        _ if cfg!(not(target_os = "linux")) => "Only Linux has it.",
        (Errno::EPERM, Ok("1" | "2")) => {
            "The sysctl kernel.io_uring_disabled turns it off; set that to 0, or set it to 1 and \
             run in the group that kernel.io_uring_group names."
        }
        // A kernel with that setting has io_uring, so then ENOSYS comes from a filter too.
        (Errno::EPERM, _) | (Errno::ENOSYS, Ok(_)) => {
            "A seccomp profile, such as Docker's default, blocks it; allow io_uring_setup, \
             io_uring_enter and io_uring_register."
        }
        (Errno::EACCES, _) => {
            "A security module, such as SELinux, denies it; allow it in the policy."
        }
        (Errno::ENOMEM, _) => {
            "Its queues count against the locked-memory limit; raise that (ulimit -l), or open \
             fewer or shallower rings."
        }
        _ => {
            "It needs Linux 5.15 or later, and a seccomp profile, if there is one, that allows it."
        }
    }
}
