//! RDMA, as a stream of bytes on a reliable-connected queue pair. `docs/rdma.md` has the protocol.
//!
//! | File | Job |
//! |---|---|
//! | `connection`, `acceptor` | The connection manager's steps, and waking the loop |
//! | `stream` | Bytes as packets, and large payloads as writes through a window |
//! | `packets` | The packets' layout, buffers and credits |
//! | `pools` | Registering each message pool once |

mod acceptor;
mod connection;
mod counts;
mod packets;
mod pools;
mod stream;

use std::fmt::Display;
use std::net::SocketAddr;

use self::acceptor::Acceptor;
use self::connection::Connection;
pub use self::counts::Counts;
pub use self::pools::forget_pool;
use super::{Link, Listener};
use crate::error::{Error, Kind, Result};
use crate::sys::verbs::{self, Absence, Endpoint};
use crate::sys::{Errno, locked_memory_limit};

pub(super) fn dial(address: SocketAddr) -> Result<Box<dyn Link>> {
    Ok(Box::new(Connection::dial(address)?))
}

pub(super) fn listen(address: SocketAddr) -> Result<Box<dyn Listener>> {
    Ok(Box::new(Acceptor::bind(address)?))
}

/// The names of the RDMA devices, or why there are none.
pub fn devices() -> Result<Vec<String>> {
    verbs::devices().map_err(|absence| {
        failed(Errno::ENODEV, match absence {
            Absence::Libraries => {
                "the RDMA libraries are missing; install libibverbs and librdmacm, as rdma-core does, \
                 and restart"
            }
            Absence::Devices => {
                "there is no RDMA device; load its driver and install ibverbs-providers, and in a \
                 container pass /dev/infiniband in"
            }
        })
    })
}

fn endpoint_for(address: SocketAddr) -> Result<Endpoint> {
    devices()?;
    // The kernel would take it for any address.
    if address.ip().to_canonical().is_loopback() {
        return Err(no_device_has(address));
    }
    Endpoint::new().map_err(|errno| Error::os(errno, "cannot use /dev/infiniband/rdma_cm"))
}

/// iWARP's disconnect blocks its caller, and loses what has yet to be read.
fn refuse_iwarp(endpoint: &Endpoint) -> Result<()> {
    if endpoint.is_iwarp() {
        return Err(failed(
            Errno::EOPNOTSUPP,
            "iWARP is not supported; use RoCE, InfiniBand or tcp://",
        ));
    }
    Ok(())
}

fn no_device_has(address: SocketAddr) -> Error {
    let cure = "use the address of an RDMA network's interface, which loopback is not";
    failed(
        Errno::EADDRNOTAVAIL,
        format_args!("no RDMA device has or reaches the address {}; {cure}", address.ip()),
    )
}

/// Explains a failure to pin memory.
fn cannot_pin(errno: Errno, what: impl Display) -> Error {
    match (errno, locked_memory_limit()) {
        (Errno::ENOMEM | Errno::EPERM, Some(limit)) => failed(
            errno,
            format_args!(
                "the memlock limit of {} KiB is too low for {what}; raise it with ulimit -l",
                limit >> 10
            ),
        ),
        _ => Error::os(errno, &format!("cannot set up {what}")),
    }
}

fn failed(errno: Errno, message: impl Display) -> Error {
    Error::new(Kind::Os { errno, file: None }, message)
}

fn verbs_failed(errno: impl Into<Errno>) -> Error {
    Error::os(errno.into(), "an RDMA call failed")
}

fn violation(what: &str) -> Error {
    failed(Errno::EBADMSG, format_args!("the peer broke the RDMA protocol: {what}"))
}
