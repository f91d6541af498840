//! A stream of bytes on packets. A large payload is not copied into them: its sender offers it, its
//! receiver opens a window on the message that it is for, and the sender writes it there.

use std::ptr;

use super::packets::{Arrival, Packet, Packets};
use super::{Counts, pools, violation};
use crate::error::Result;
use crate::memory::Locator;
use crate::messaging::transport::{LARGE_BYTES, Received};
use crate::sys::Span;
use crate::sys::verbs::{Local, Remote, Work};

/// Where this end's offer stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sending {
    /// There is none. So many bytes were on offer, and must go as data.
    Data(usize),
    Offered(usize),
    Granted(usize, Remote),
    /// They are being written, until the packet of this number is delivered.
    Writing(usize, u64),
}

/// Where the peer's offer stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Receiving {
    Data,
    Offered(usize),
    Open { room: Span, key: u32, written: bool },
    Filled(Span),
}

pub(super) struct Stream {
    pub packets: Packets,
    sending: Sending,
    receiving: Receiving,
    /// The end has been asked for, and has yet to be sent.
    ending: bool,
    locator: Locator,
    /// How many bytes that the peer offered must come as data, before it gets another window.
    declined: usize,
    /// Why large payloads are being copied.
    pub warning: Option<String>,
}

impl Stream {
    pub fn new(packets: Packets) -> Stream {
        Stream {
            packets,
            sending: Sending::Data(0),
            receiving: Receiving::Data,
            ending: false,
            locator: Locator::default(),
            declined: 0,
            warning: None,
        }
    }

    pub fn is_writing(&self) -> bool {
        matches!(self.sending, Sending::Writing(..))
    }

    pub fn has_window_open(&self) -> bool {
        matches!(self.receiving, Receiving::Open { .. } | Receiving::Filled(_))
    }

    pub fn is_idle(&self) -> bool {
        !self.ending && self.packets.is_idle()
    }

    /// Takes in all completions.
    pub fn poll(&mut self) -> Result<()> {
        while let Some(arrival) = self.packets.next_arrival()? {
            match (arrival, self.sending, &mut self.receiving) {
                (Arrival::Packet(Packet::Credit), ..) => {}
                (Arrival::Packet(Packet::Window(window)), Sending::Offered(count), _) => {
                    self.sending = Sending::Granted(count, window);
                }
                (Arrival::Packet(Packet::NoWindow), Sending::Offered(count), _) => {
                    self.sending = Sending::Data(count);
                }
                // Only a write of the whole window shows that no earlier message is left in it.
                (Arrival::Written(count), _, Receiving::Open { room, written, .. })
                    if count == room.length && !*written =>
                {
                    *written = true;
                }
                (
                    Arrival::Packet(Packet::CloseWindow(closed)),
                    _,
                    &mut Receiving::Open { room, key, written },
                ) if closed == key => {
                    self.declined = if written { 0 } else { room.length };
                    self.receiving = if written { Receiving::Filled(room) } else { wipe(room) };
                }
                _ => return Err(violation("a packet or a write is out of place")),
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for `Link::send`.
    pub unsafe fn send(&mut self, parts: &[Span]) -> usize {
        match self.sending {
            Sending::Data(_) => {}
            Sending::Writing(count, packet) if self.packets.is_delivered(packet) => {
                self.sending = Sending::Data(0);
                return count;
            }
            Sending::Granted(count, window) if self.packets.can_send(Packet::Credit) => {
                assert_eq!(parts[0].length, count, "the part on offer is first");
                // It may have been copied out of its message since.
                let write = self.registered(parts[0]).map(|source| Work::Write(source, window));
                let packet = self.packets.push(write, Packet::CloseWindow(window.key), 0);
                if write.is_some() {
                    Counts::add(|counts| counts.written_bytes += count as u64);
                    self.sending = Sending::Writing(count, packet);
                    return 0;
                }
                self.sending = Sending::Data(count);
            }
            _ => return 0,
        }
        // SAFETY: the caller's duty.
        unsafe { self.send_data(parts) }
    }

    /// # Safety
    ///
    /// As for `Link::receive`.
    pub unsafe fn receive(&mut self, parts: &[Span]) -> Received {
        match self.receiving {
            Receiving::Data => {}
            Receiving::Filled(room) => {
                self.receiving = Receiving::Data;
                return Received::Bytes(room.length);
            }
            Receiving::Offered(count) if self.packets.can_send(Packet::Credit) => {
                self.answer_offer(parts[0], count);
                return Received::Nothing;
            }
            _ => return Received::Nothing,
        }
        let (mut parts, mut room, mut total) = (parts.iter().copied(), Span::of(&[]), 0);
        while let Some((packet, bytes)) = self.packets.oldest() {
            let Packet::Data(offered) = packet else {
                return if total == 0 { Received::End } else { Received::Bytes(total) };
            };
            if bytes.length == 0 {
                self.packets.drop_oldest();
                if offered > 0 {
                    // The session must see the header before it can say where the body goes.
                    self.receiving = Receiving::Offered(offered as usize);
                    return Received::Bytes(total);
                }
            } else if room.length > 0 {
                // SAFETY: the caller vouches for the room, and the bytes are in a packet's buffer.
                let count = unsafe { copy(bytes, &mut room) };
                (total, self.declined) = (total + count, self.declined.saturating_sub(count));
            } else {
                let Some(next) = parts.next() else { break };
                room = next;
            }
        }
        if total == 0 { Received::Nothing } else { Received::Bytes(total) }
    }

    pub fn finish(&mut self) {
        self.ending = true;
    }

    /// Hands the device all that is ready for it.
    pub fn post(&mut self) -> Result<()> {
        if self.ending && self.packets.can_send(Packet::End) {
            self.ending = false;
            self.packets.push(None, Packet::End, 0);
        }
        // SAFETY: the session keeps a message while this is writing it or has a window open on it.
        unsafe { self.packets.post() }
    }

    /// Ends the device's use of all memory.
    pub fn stop(&mut self) {
        self.packets.queue_pair.stop();
        if let Receiving::Open { room, .. } | Receiving::Filled(room) = self.receiving {
            wipe(room);
        }
        (self.sending, self.receiving) = (Sending::Data(0), Receiving::Data);
    }

    /// Packs parts up to the first that is worth an offer.
    unsafe fn send_data(&mut self, parts: &[Span]) -> usize {
        let (mut parts, mut part, mut total) = (parts.iter().copied().peekable(), Span::of(&[]), 0);
        while let Sending::Data(declined) = self.sending
            && (part.length > 0 || parts.peek().is_some())
            && self.packets.can_send(Packet::Data(0))
        {
            let mut room = Span::of_mut(self.packets.next_body());
            let (mut length, mut offered) = (0, 0);
            while room.length > 0 {
                if part.length == 0 {
                    let Some(next) = parts.next() else { break };
                    part = next;
                    if length >= declined && self.registered(part).is_some() {
                        offered = part.length;
                        break;
                    }
                }
                // SAFETY: the caller vouches for the part, and the room is in a packet's buffer.
                length += unsafe { copy(&mut part, &mut room) };
            }
            self.packets.push(None, Packet::Data(offered as u32), length);
            total += length;
            self.sending = if offered > 0 {
                Sending::Offered(offered)
            } else {
                Sending::Data(declined.saturating_sub(length))
            };
        }
        total
    }

    fn answer_offer(&mut self, room: Span, count: usize) {
        // Otherwise a peer could keep a window open by offering the same bytes again and again.
        let room = Some(room).filter(|room| room.length == count && self.declined == 0);
        match room.and_then(|room| Some((room, self.registered(room)?))) {
            Some((room, local)) => {
                let key = self.packets.queue_pair.next_window_key();
                let window = Packet::Window(Remote { address: room.address as u64, key });
                self.packets.push(Some(Work::OpenWindow(local, key)), window, 0);
                self.receiving = Receiving::Open { room, key, written: false };
            }
            None => {
                self.packets.push(None, Packet::NoWindow, 0);
                self.receiving = Receiving::Data;
            }
        }
    }

    /// A span that is large, and is in a message that the device can use.
    fn registered(&mut self, span: Span) -> Option<Local> {
        if span.length < LARGE_BYTES {
            return None;
        }
        let cause = match self.packets.queue_pair.has_window() {
            true => match pools::registered(span, self.packets.domain, &mut self.locator) {
                Ok(local) => return local,
                Err(error) => error.to_string(),
            },
            false => "the device has no memory windows that confine a peer".into(),
        };
        self.warning = Some(format!("large RDMA messages are being copied; {cause}"));
        None
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Moves what fits from the start of one span to the start of another, and gives the count.
///
/// # Safety
///
/// The one must be readable and the other writable, and they must not overlap.
unsafe fn copy(from: &mut Span, to: &mut Span) -> usize {
    let count = from.length.min(to.length);
    // SAFETY: the caller's duty.
    unsafe { ptr::copy_nonoverlapping(from.address as *const u8, to.address as *mut u8, count) };
    (*from, *to) = (from.after(count), to.after(count));
    Counts::add(|counts| counts.copied_bytes += count as u64);
    count
}

/// Clears whatever the peer left in a window that has closed without its payload.
fn wipe(room: Span) -> Receiving {
    // SAFETY: the session keeps the message while a window is open on it.
    unsafe { ptr::write_bytes(room.address as *mut u8, 0, room.length) };
    Receiving::Data
}
