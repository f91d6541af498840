//! A reliable-connected queue pair, with its completion queue and its one memory window.

use std::os::fd::RawFd;
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use rdma_mummy_sys::*;

use super::windows::has_sound_windows;
use super::{Endpoint, Registration, Result, made, set_nonblocking, succeeded, text_of};
use crate::sys::{Errno, Span};

/// A device that has flushed nothing by then has gone. Destroying the queue pair stops it too.
const DRAIN_PATIENCE: Duration = Duration::from_secs(1);
/// Marks the id of a receive.
const RECEIVE: u64 = 1 << 63;

/// Registered bytes.
#[derive(Clone, Copy, Debug)]
pub struct Local {
    span: Span,
    key: u32,
    registration: usize,
}

impl Local {
    /// Some of a registration's bytes.
    pub fn new(span: Span, registration: &Registration) -> Local {
        Local { span, key: registration.key(), registration: registration.0.as_ptr() as usize }
    }

    fn element(self) -> ibv_sge {
        ibv_sge { addr: self.span.address as u64, length: self.span.length as u32, lkey: self.key }
    }
}

/// The start of a peer's window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Remote {
    /// Its address.
    pub address: u64,
    /// Its key.
    pub key: u32,
}

/// One step for the send queue.
#[derive(Clone, Copy, Debug)]
pub enum Work {
    /// Sends a packet, which may close the peer's window of that key as it arrives.
    Send(Local, Option<u32>),
    /// Writes through the peer's window. It takes a receive, which tells the peer the count.
    Write(Local, Remote),
    /// Lets the peer write these bytes, under a key from [`QueuePair::next_window_key`].
    OpenWindow(Local, u32),
}

/// What a completion reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Done {
    /// The post of this id, and all before it, have reached the peer.
    Sent,
    /// A packet of this length has come, and has closed the window of that key.
    Received(usize, Option<u32>),
    /// The peer has written so many bytes, in one piece.
    Written(usize),
    /// The queue pair has failed.
    Failed(String),
}

/// The end of a post or a receive.
#[derive(Clone, Debug)]
pub struct Completion {
    /// Its id.
    pub id: u64,
    /// How it ended.
    pub done: Done,
}

/// Until it is stopped or dropped, the device may use any memory that work has named.
pub struct QueuePair {
    channel: *mut ibv_comp_channel,
    completions: *mut ibv_cq,
    /// Null if the device has no sound one of the type that belongs to one queue pair.
    window: *mut ibv_mw,
    /// The receives, and the signalled sends, that have yet to complete.
    receives: usize,
    sends: usize,
    endpoint: Endpoint,
}

// SAFETY: libibverbs ties nothing to a thread.
unsafe impl Send for QueuePair {}

impl QueuePair {
    /// Gives an endpoint, whose device is known, queues of these depths.
    pub fn new(endpoint: Endpoint, sends: u32, receives: u32) -> Result<QueuePair> {
        let (domain, id) = (endpoint.domain()?.0.as_ptr(), endpoint.id);
        let (channel, completions, window) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
        let mut it = QueuePair { channel, completions, window, receives: 0, sends: 0, endpoint };
        // SAFETY: each call is given what the ones before it made, and dropping frees what was made.
        unsafe {
            let (context, depth) = ((*id).verbs, (sends + receives) as i32);
            it.channel = made(ibv_create_comp_channel(context))?.as_ptr();
            set_nonblocking(it.descriptor())?;
            it.completions =
                made(ibv_create_cq(context, depth, ptr::null_mut(), it.channel, 0))?.as_ptr();
            succeeded(ibv_req_notify_cq(it.completions, 0))?;
            let mut attributes: ibv_qp_init_attr = mem::zeroed();
            (attributes.send_cq, attributes.recv_cq) = (it.completions, it.completions);
            attributes.qp_type = ibv_qp_type::IBV_QPT_RC;
            attributes.cap = ibv_qp_cap {
                max_send_wr: sends,
                max_recv_wr: receives,
                max_send_sge: 1,
                max_recv_sge: 1,
                max_inline_data: 0,
            };
            succeeded(rdma_create_qp(id, domain, &mut attributes))?;
            if has_sound_windows(context)? {
                it.window = ibv_alloc_mw(domain, ibv_mw_type::IBV_MW_TYPE_2);
            }
        }
        Ok(it)
    }

    /// Its endpoint.
    pub fn endpoint(&mut self) -> &mut Endpoint {
        &mut self.endpoint
    }

    /// Is readable when there are completions.
    pub fn descriptor(&self) -> RawFd {
        // SAFETY: the channel is alive.
        unsafe { (*self.channel).fd }
    }

    /// Whether it can open a window.
    pub fn has_window(&self) -> bool {
        !self.window.is_null()
    }

    /// A key for the window that differs from its last.
    ///
    /// # Panics
    ///
    /// If it has none.
    pub fn next_window_key(&self) -> u32 {
        // SAFETY: a window that is not null is alive.
        let key = unsafe { self.window.as_ref() }.expect("it has a window").rkey;
        key & !0xff | u32::from((key as u8).wrapping_add(1))
    }

    /// Whether all that was posted has completed.
    pub fn is_idle(&self) -> bool {
        self.sends == 0
    }

    /// Posts work in one call. Only the last step has a completion, under `id`.
    ///
    /// # Safety
    ///
    /// Its memory and registrations must last until that completion or, for a window, until it is
    /// closed. Stopping the queue pair ends both.
    pub unsafe fn post(&mut self, work: &[Work], id: u64) -> Result<()> {
        let local =
            |(Work::Send(local, _) | Work::Write(local, _) | Work::OpenWindow(local, _))| local;
        let mut elements: Vec<ibv_sge> = work.iter().map(|&work| local(work).element()).collect();
        let mut requests: Vec<_> =
            work.iter().zip(&mut elements).map(|(&work, it)| self.request(work, it)).collect();
        let Some(last) = requests.last_mut() else { return Ok(()) };
        (last.wr_id, last.send_flags) = (id, ibv_send_flags::IBV_SEND_SIGNALED.0);
        let first = chain(&mut requests, |request| &mut request.next);
        // SAFETY: the caller's duty. The lists outlive the call.
        succeeded(unsafe { ibv_post_send(self.queue_pair()?, first, &mut ptr::null_mut()) })?;
        self.sends += 1;
        for &work in work {
            if let Work::OpenWindow(_, key) = work {
                // SAFETY: the window is alive. Whoever binds one must record its new key there.
                unsafe { (*self.window).rkey = key };
            }
        }
        Ok(())
    }

    /// Posts receives in one call, each under an id.
    ///
    /// # Safety
    ///
    /// Each one's memory and registration must last until it completes or the queue pair stops.
    pub unsafe fn post_receives(
        &mut self,
        buffers: impl Iterator<Item = (u64, Local)>,
    ) -> Result<()> {
        let mut elements: Vec<_> = buffers.map(|(id, local)| (id, local.element())).collect();
        let request = |(id, element): &mut (u64, ibv_sge)| ibv_recv_wr {
            wr_id: RECEIVE | *id,
            next: ptr::null_mut(),
            sg_list: element,
            num_sge: 1,
        };
        let mut requests: Vec<_> = elements.iter_mut().map(request).collect();
        if !requests.is_empty() {
            let first = chain(&mut requests, |request| &mut request.next);
            // SAFETY: the caller's duty. The lists outlive the call.
            succeeded(unsafe { ibv_post_recv(self.queue_pair()?, first, &mut ptr::null_mut()) })?;
            self.receives += requests.len();
        }
        Ok(())
    }

    /// Has the descriptor become readable at the next completion. Those before it must be polled.
    pub fn listen_again(&mut self) -> Result<()> {
        let (mut queue, mut context) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the channel and its one queue are alive. Destroying that waits for each event to
        // be acknowledged.
        unsafe {
            while ibv_get_cq_event(self.channel, &mut queue, &mut context) == 0 {
                ibv_ack_cq_events(queue, 1);
            }
            succeeded(ibv_req_notify_cq(self.completions, 0))
        }
    }

    /// The oldest completion.
    pub fn poll(&mut self) -> Result<Option<Completion>> {
        // SAFETY: zeros are valid.
        let mut raw: ibv_wc = unsafe { mem::zeroed() };
        // SAFETY: the queue is alive, and there is room for one.
        match unsafe { ibv_poll_cq(self.completions, 1, &mut raw) } {
            0 => return Ok(None),
            1 => {}
            _ => return Err(Errno::EIO),
        }
        let is_receive = raw.wr_id & RECEIVE != 0;
        // After a failure, the steps that were not signalled complete too, with the id 0. So do
        // the first receives of a list that was refused halfway, which were never counted.
        self.receives = self.receives.saturating_sub(is_receive.into());
        self.sends -= usize::from(!is_receive && raw.wr_id != 0);
        let done = if raw.status != ibv_wc_status::IBV_WC_SUCCESS {
            // SAFETY: it gives a C string for any number.
            Done::Failed(unsafe { text_of(ibv_wc_status_str(raw.status)) })
        } else if !is_receive {
            Done::Sent
        } else if raw.opcode == ibv_wc_opcode::IBV_WC_RECV_RDMA_WITH_IMM {
            Done::Written(raw.byte_len as usize)
        } else {
            // SAFETY: both fields of the union are plain numbers.
            let key = unsafe { raw.imm_data_invalidated_rkey_union.invalidated_rkey };
            // Soft-RoCE gives the kernel's bit for this, which here stands for a checksum.
            let flags = ibv_wc_flags::IBV_WC_WITH_INV | ibv_wc_flags::IBV_WC_IP_CSUM_OK;
            let closes =
                raw.wc_flags & flags.0 != 0 && raw.wc_flags & ibv_wc_flags::IBV_WC_WITH_IMM.0 == 0;
            Done::Received(raw.byte_len as usize, closes.then_some(key))
        };
        Ok(Some(Completion { id: raw.wr_id & !RECEIVE, done }))
    }

    /// Fails all work, waits for the device to give it back, and closes the window. After this the
    /// device touches no memory.
    pub fn stop(&mut self) {
        let Ok(queue_pair) = self.queue_pair() else { return };
        // SAFETY: all that is used is alive, and is not used again once it is destroyed.
        unsafe {
            let mut attributes: ibv_qp_attr = mem::zeroed();
            attributes.qp_state = ibv_qp_state::IBV_QPS_ERR;
            let mask = ibv_qp_attr_mask::IBV_QP_STATE.0 as i32;
            // A device that has gone takes no order, and flushes nothing.
            let flushing = ibv_modify_qp(queue_pair, &mut attributes, mask) == 0;
            let end = Instant::now() + DRAIN_PATIENCE;
            while flushing && self.receives + self.sends > 0 && Instant::now() < end {
                match self.poll() {
                    Ok(Some(_)) => {}
                    Ok(None) => thread::yield_now(),
                    Err(_) => break,
                }
            }
            if self.has_window() {
                ibv_dealloc_mw(mem::take(&mut self.window));
            }
            rdma_disconnect(self.endpoint.id);
            rdma_destroy_qp(self.endpoint.id);
        }
        (self.receives, self.sends) = (0, 0);
    }

    fn queue_pair(&self) -> Result<*mut ibv_qp> {
        // SAFETY: the id is alive. Destroying the queue pair clears the field.
        Some(unsafe { (*self.endpoint.id).qp }).filter(|it| !it.is_null()).ok_or(Errno::ENOTCONN)
    }

    fn request(&self, work: Work, element: &mut ibv_sge) -> ibv_send_wr {
        // SAFETY: zeros are valid.
        let mut request: ibv_send_wr = unsafe { mem::zeroed() };
        (request.sg_list, request.num_sge) = (element, 1);
        request.opcode = match work {
            Work::Send(_, None) => ibv_wr_opcode::IBV_WR_SEND,
            Work::Send(_, Some(key)) => {
                request.imm_data_invalidated_rkey_union.invalidated_rkey = key;
                ibv_wr_opcode::IBV_WR_SEND_WITH_INV
            }
            Work::Write(_, Remote { address, key }) => {
                request.wr.rdma = rdma_t { remote_addr: address, rkey: key };
                ibv_wr_opcode::IBV_WR_RDMA_WRITE_WITH_IMM
            }
            Work::OpenWindow(Local { span, registration, .. }, key) => {
                let bind_info = ibv_mw_bind_info {
                    mr: registration as *mut ibv_mr,
                    addr: span.address as u64,
                    length: span.length as u64,
                    mw_access_flags: ibv_access_flags::IBV_ACCESS_REMOTE_WRITE.0,
                };
                request.num_sge = 0;
                request.bind_mw_tso_union.bind_mw =
                    bind_mw_t { mw: self.window, rkey: key, bind_info };
                ibv_wr_opcode::IBV_WR_BIND_MW
            }
        };
        request
    }
}

impl Drop for QueuePair {
    fn drop(&mut self) {
        self.stop();
        // SAFETY: what is not null is alive, and nothing uses it any more.
        unsafe {
            if !self.completions.is_null() {
                ibv_destroy_cq(self.completions);
            }
            if !self.channel.is_null() {
                ibv_destroy_comp_channel(self.channel);
            }
        }
    }
}

/// Links a list's items in order, and gives the first.
fn chain<T>(items: &mut [T], next: impl Fn(&mut T) -> &mut *mut T) -> *mut T {
    items.iter_mut().rev().fold(ptr::null_mut(), |after, item| {
        *next(item) = after;
        item
    })
}
