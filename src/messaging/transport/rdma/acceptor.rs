//! An address that takes RDMA connections.

use std::net::SocketAddr;
use std::os::fd::BorrowedFd;

use super::{Connection, endpoint_for, failed, no_device_has, refuse_iwarp, verbs_failed};
use crate::error::{Error, Result};
use crate::messaging::transport::{Link, Listener, Source, Subscriber};
use crate::ring::Ring;
use crate::sys::Errno;
use crate::sys::verbs::{Endpoint, News};

const SHORTAGES: [Errno; 4] = [Errno::ENOMEM, Errno::EPERM, Errno::EMFILE, Errno::ENFILE];

pub struct Acceptor {
    endpoint: Endpoint,
    address: SocketAddr,
    subscriber: Subscriber,
}

impl Acceptor {
    pub fn bind(address: SocketAddr) -> Result<Acceptor> {
        let mut endpoint = endpoint_for(address)?;
        endpoint.listen(address).map_err(|errno| match errno {
            Errno::ENODEV | Errno::EADDRNOTAVAIL => no_device_has(address),
            errno => Error::os(errno, &format!("cannot listen on {address}")),
        })?;
        refuse_iwarp(&endpoint)?;
        let address = endpoint.addresses()[0].unwrap_or(address);
        Ok(Acceptor { endpoint, address, subscriber: Subscriber::default() })
    }
}

impl Source for Acceptor {
    fn subscribe(&mut self, ring: &mut Ring, key: u32) -> Result<()> {
        // SAFETY: the descriptor is open for as long as the endpoint lives.
        self.subscriber.subscribe(
            ring,
            unsafe { BorrowedFd::borrow_raw(self.endpoint.descriptor()) },
            key,
        )
    }

    fn unsubscribe(&mut self, ring: &mut Ring) {
        self.subscriber.unsubscribe(ring);
    }
}

impl Listener for Acceptor {
    fn address(&self) -> SocketAddr {
        self.address
    }

    fn accept(&mut self) -> Result<Option<Box<dyn Link>>> {
        while let Some(news) = self.endpoint.news().map_err(verbs_failed)? {
            match news {
                News::Request(it) => match it.map_err(verbs_failed).and_then(Connection::accept) {
                    Ok(connection) => return Ok(Some(Box::new(connection))),
                    Err(error) if SHORTAGES.contains(&error.errno()) => return Err(error),
                    // Its client has given up, say. The next may do better.
                    Err(_) => {}
                },
                News::Failed(cause) => return Err(failed(Errno::ENODEV, cause)),
                _ => {}
            }
        }
        Ok(None)
    }
}
