//! The connection manager, which finds the device and the route for an IP address.

use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::ptr::{self, NonNull};
use std::{io, mem};

use rdma_mummy_sys::rdma_cm_event_type::*;
use rdma_mummy_sys::*;
use socket2::SockAddr;

use super::{Domain, Result, made, set_nonblocking, succeeded, text_of};
use crate::sys::Errno;

const RESOLVE_TIMEOUT_MS: i32 = 10_000;

/// What has happened to an endpoint.
pub enum News {
    /// Its device is known.
    AddressResolved,
    /// It can connect.
    RouteResolved,
    /// A client wants to connect to this listener.
    Request(Result<Endpoint>),
    /// It has connected.
    Established,
    /// No device has or reaches the address.
    NoAddress,
    /// Nothing listens there, or the listener would not.
    Rejected,
    /// The peer has hung up.
    Disconnected,
    /// Something else has failed, which this names.
    Failed(String),
}

struct Channel(NonNull<rdma_event_channel>);

impl Channel {
    fn new() -> Result<Channel> {
        // SAFETY: it takes no argument.
        let channel = Channel(made(unsafe { rdma_create_event_channel() })?);
        set_nonblocking(channel.descriptor()).map(|()| channel)
    }

    fn descriptor(&self) -> RawFd {
        // SAFETY: it is alive.
        unsafe { self.0.as_ref() }.fd
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        // SAFETY: its one endpoint has been destroyed.
        unsafe { rdma_destroy_event_channel(self.0.as_ptr()) };
    }
}

/// What a socket is to TCP. It has its own channel of events, so it can move between loops.
pub struct Endpoint {
    pub(super) id: *mut rdma_cm_id,
    channel: Channel,
}

// SAFETY: librdmacm ties nothing to a thread.
unsafe impl Send for Endpoint {}

impl Endpoint {
    /// An endpoint with no address.
    pub fn new() -> Result<Endpoint> {
        let (channel, mut id) = (Channel::new()?, ptr::null_mut());
        let space = rdma_port_space::RDMA_PS_TCP;
        // SAFETY: the channel is alive, and outlives the id.
        succeeded(unsafe { rdma_create_id(channel.0.as_ptr(), &mut id, ptr::null_mut(), space) })?;
        Ok(Endpoint { id, channel })
    }

    /// Is readable when there is news.
    pub fn descriptor(&self) -> RawFd {
        self.channel.descriptor()
    }

    /// Takes requests at `address` alone.
    pub fn listen(&mut self, address: SocketAddr) -> Result<()> {
        let (address, mut only) = (SockAddr::from(address), 1i32);
        let (level, name) = (0, 2); // RDMA_OPTION_ID and RDMA_OPTION_ID_AFONLY, which the bindings lack.
        // SAFETY: the id is alive, and the pointers outlive the calls, which only read them.
        unsafe {
            succeeded(rdma_set_option(
                self.id,
                level,
                name,
                (&raw mut only).cast(),
                size_of::<i32>(),
            ))?;
            succeeded(rdma_bind_addr(self.id, address.as_ptr().cast_mut().cast()))?;
            succeeded(rdma_listen(self.id, 1024))
        }
    }

    /// Starts to find the device that reaches `peer`.
    pub fn resolve_address(&mut self, peer: SocketAddr) -> Result<()> {
        let peer = SockAddr::from(peer);
        let peer = peer.as_ptr().cast_mut().cast();
        // SAFETY: the id is alive, and the address outlives the call, which only reads it.
        succeeded(unsafe { rdma_resolve_addr(self.id, ptr::null_mut(), peer, RESOLVE_TIMEOUT_MS) })
    }

    /// Starts to find the route, once the device is known.
    pub fn resolve_route(&mut self) -> Result<()> {
        // SAFETY: the id is alive.
        succeeded(unsafe { rdma_resolve_route(self.id, RESOLVE_TIMEOUT_MS) })
    }

    /// Starts to connect or, for a server, to accept. It must have its queue pair.
    pub fn connect(&mut self, is_server: bool) -> Result<()> {
        // SAFETY: zeros are valid. They allow the peer no reads.
        let mut terms: rdma_conn_param = unsafe { mem::zeroed() };
        // Credits keep a receive posted for every send, so 7, which means for ever, is not needed.
        (terms.retry_count, terms.rnr_retry_count) = (7, 6);
        let call = if is_server { rdma_accept } else { rdma_connect };
        // SAFETY: the id is alive, and the terms outlive the call.
        succeeded(unsafe { call(self.id, &mut terms) })
    }

    /// The domain of its device, which must be known.
    pub fn domain(&self) -> Result<Domain> {
        // SAFETY: the id is alive, and keeps its context open.
        unsafe { Domain::of(NonNull::new((*self.id).verbs).ok_or(Errno::ENODEV)?.as_ptr()) }
    }

    /// Whether its device is known, and is iWARP's.
    pub fn is_iwarp(&self) -> bool {
        // SAFETY: the id is alive, and keeps its context and that one's device.
        let transport = unsafe { (*self.id).verbs.as_ref().map(|it| (*it.device).transport_type) };
        transport == Some(ibv_transport_type::IBV_TRANSPORT_IWARP)
    }

    /// Its own address, and its peer's, where they are known.
    pub fn addresses(&self) -> [Option<SocketAddr>; 2] {
        // SAFETY: the id is alive, and both unions have room for any address.
        let both = unsafe {
            let addresses = &(*self.id).route.addr;
            [addresses.src_addr_union.src_storage, addresses.dst_addr_union.dst_storage]
        };
        both.map(|address| {
            // SAFETY: the storage is of the same type, and all of it is written.
            let copied = unsafe {
                SockAddr::try_init(|storage, _| {
                    storage.cast::<libc::sockaddr_storage>().write(address);
                    io::Result::Ok(())
                })
            };
            copied.ok()?.1.as_socket()
        })
    }

    /// The next thing that has happened.
    pub fn news(&mut self) -> Result<Option<News>> {
        loop {
            let mut event = ptr::null_mut();
            // SAFETY: the channel is alive.
            match succeeded(unsafe { rdma_get_cm_event(self.channel.0.as_ptr(), &mut event) }) {
                Err(Errno::EAGAIN) => return Ok(None),
                outcome => outcome?,
            }
            // SAFETY: the event lasts until it is acknowledged, which destroying an id waits for.
            let (kind, status, id) = unsafe {
                let parts = ((*event).event, (*event).status, (*event).id);
                rdma_ack_cm_event(event);
                parts
            };
            return Ok(Some(match kind {
                RDMA_CM_EVENT_ADDR_RESOLVED => News::AddressResolved,
                RDMA_CM_EVENT_ROUTE_RESOLVED => News::RouteResolved,
                // SAFETY: a request's id is new, and is its taker's to destroy.
                RDMA_CM_EVENT_CONNECT_REQUEST => News::Request(unsafe { Endpoint::adopt(id) }),
                RDMA_CM_EVENT_ESTABLISHED => News::Established,
                RDMA_CM_EVENT_ADDR_ERROR => News::NoAddress,
                RDMA_CM_EVENT_REJECTED => News::Rejected,
                RDMA_CM_EVENT_DISCONNECTED => News::Disconnected,
                RDMA_CM_EVENT_TIMEWAIT_EXIT | RDMA_CM_EVENT_ADDR_CHANGE => continue,
                // SAFETY: it gives a C string for any number.
                _ => News::Failed(format!("{}, status {status}", unsafe {
                    text_of(rdma_event_str(kind))
                })),
            }));
        }
    }

    /// # Safety
    ///
    /// `id` must be alive, and have no other owner.
    unsafe fn adopt(id: *mut rdma_cm_id) -> Result<Endpoint> {
        // SAFETY: the caller's duty. Destroying a request rejects it.
        unsafe {
            let moved = Channel::new().and_then(|channel| {
                succeeded(rdma_migrate_id(id, channel.0.as_ptr())).map(|()| channel)
            });
            moved.map(|channel| Endpoint { id, channel }).inspect_err(|_| _ = rdma_destroy_id(id))
        }
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        // SAFETY: a queue pair owns its endpoint, and so has gone first. This tells the peer.
        unsafe { rdma_destroy_id(self.id) };
    }
}
