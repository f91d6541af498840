//! What takes RDMA's place in a build that lacks it.

use std::net::SocketAddr;

use super::{Link, Listener};
use crate::error::{Error, Kind, Result};
use crate::memory::Pool;
use crate::sys::Errno;

/// Says why there are no RDMA devices.
pub fn devices() -> Result<Vec<String>> {
    Err(absent())
}

pub(super) fn dial(_: SocketAddr) -> Result<Box<dyn Link>> {
    Err(absent())
}

pub(super) fn listen(_: SocketAddr) -> Result<Box<dyn Listener>> {
    Err(absent())
}

pub fn forget_pool(_: &Pool) {}

fn absent() -> Error {
    let message = "this build of ringbridge has no RDMA; build it on Linux with -Prdma";
    Error::new(Kind::Os { errno: Errno::EOPNOTSUPP, file: None }, message)
}
