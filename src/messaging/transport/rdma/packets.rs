//! The packets of one connection: their layout, their buffers, and the credits that keep a receive
//! posted for each.

use std::collections::VecDeque;
use std::{mem, slice};

use super::{Counts, cannot_pin, failed, verbs_failed, violation};
use crate::error::Result;
use crate::sys::verbs::{Domain, Done, Endpoint, Local, QueuePair, Registration, Remote, Work};
use crate::sys::{Errno, Mapping, Span, page_size};

const PACKET_BYTES: usize = 8192;
const HEADER_BYTES: usize = 8;
/// How many packets of the stream may be unread.
const CREDITS: usize = 8;
/// Any other packet is dealt with as it comes. Two of credit can be on their way at once, and one
/// answer to an offer, and one write with the packet that follows it.
const RECEIVES: usize = CREDITS + 5;
const SENDS: usize = CREDITS + 3;

/// What a packet says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Packet {
    /// Bytes of the stream. If the count is not 0, it offers so many more by a write.
    Data(u32),
    /// The stream has ended.
    End,
    /// The bytes on offer can be written here.
    Window(Remote),
    /// The bytes on offer must come as data.
    NoWindow,
    /// The window of this key is closed. Unless it was written, the bytes on offer come as data.
    CloseWindow(u32),
    /// Only the credit that every packet has.
    Credit,
}

impl Packet {
    fn takes_credit(self) -> bool {
        matches!(self, Packet::Data(_) | Packet::End)
    }
}

/// What has come, apart from the stream.
#[derive(Clone, Copy, Debug)]
pub(super) enum Arrival {
    Packet(Packet),
    /// So many bytes have been written through the window.
    Written(usize),
}

#[derive(Debug)]
struct Unread {
    packet: Packet,
    buffer: usize,
    /// What is left of its bytes.
    bytes: Span,
}

pub(super) struct Packets {
    /// Declared before the memory that it uses.
    pub queue_pair: QueuePair,
    registration: Registration,
    memory: Mapping,
    pub domain: Domain,
    /// The work that has yet to be posted.
    work: Vec<Work>,
    /// How many packets have been made, and how many of them have reached the peer.
    made: u64,
    delivered: u64,
    credits: usize,
    /// The peer's: those that it has used, and those of them that it can now have back.
    peer_used: usize,
    owed: usize,
    unread: VecDeque<Unread>,
    to_post: Vec<usize>,
}

impl Packets {
    pub fn new(endpoint: Endpoint) -> Result<Packets> {
        let length = ((RECEIVES + SENDS) * PACKET_BYTES).next_multiple_of(page_size());
        let failed =
            |errno| cannot_pin(errno, format_args!("another session's {} KiB", length >> 10));
        let (domain, memory) =
            (endpoint.domain().map_err(failed)?, Mapping::new(length).map_err(failed)?);
        let registration = Registration::new(domain, memory.range(), false).map_err(failed)?;
        // Any packet may follow a write, or the opening of a window.
        let queue_pair =
            QueuePair::new(endpoint, 2 * SENDS as u32, RECEIVES as u32).map_err(failed)?;
        let mut packets = Packets {
            queue_pair,
            registration,
            memory,
            domain,
            work: Vec::new(),
            made: 0,
            delivered: 0,
            credits: CREDITS,
            peer_used: 0,
            owed: 0,
            unread: VecDeque::new(),
            to_post: (0..RECEIVES).collect(),
        };
        packets.post_receives().map(|()| packets)
    }

    /// Whether there is a buffer, and credit if it needs that, for a packet of this kind.
    pub fn can_send(&self, packet: Packet) -> bool {
        self.made - self.delivered < SENDS as u64 && (self.credits > 0 || !packet.takes_credit())
    }

    /// The room for the next packet's bytes, which may be filled if it can be sent.
    pub fn next_body(&mut self) -> &mut [u8] {
        let span = self.next_buffer().after(HEADER_BYTES);
        // SAFETY: the buffer is this connection's, and the device is done with it.
        unsafe { slice::from_raw_parts_mut(span.address as *mut u8, span.length) }
    }

    /// Makes a packet that can be sent, after some other work, with `length` bytes of data. Gives
    /// its number.
    pub fn push(&mut self, before: Option<Work>, packet: Packet, mut length: usize) -> u64 {
        assert!(self.can_send(packet));
        let (kind, number, closes) = match packet {
            Packet::Data(offered) => (1, offered, None),
            Packet::End => (2, 0, None),
            Packet::Window(Remote { address, key }) => {
                length = size_of::<u64>();
                self.next_body()[..length].copy_from_slice(&address.to_le_bytes());
                (3, key, None)
            }
            Packet::NoWindow => (4, 0, None),
            Packet::CloseWindow(key) => (5, 0, Some(key)),
            Packet::Credit => (6, 0, None),
        };
        self.credits -= usize::from(packet.takes_credit());
        self.peer_used -= self.owed;
        let header = kind | (mem::take(&mut self.owed) as u64) << 8 | u64::from(number) << 32;
        let span = Span { length: HEADER_BYTES + length, ..self.next_buffer() };
        // SAFETY: the buffer is this connection's, and the device is done with it.
        unsafe { (span.address as *mut [u8; HEADER_BYTES]).write(header.to_le_bytes()) };
        self.work.extend(
            before.into_iter().chain([Work::Send(Local::new(span, &self.registration), closes)]),
        );
        self.made += 1;
        self.made
    }

    pub fn is_delivered(&self, number: u64) -> bool {
        number <= self.delivered
    }

    pub fn is_idle(&self) -> bool {
        self.is_delivered(self.made)
    }

    /// Posts the free receives, and then all the packets that have been made, in one call each.
    ///
    /// # Safety
    ///
    /// The memory of the other work must last as [`QueuePair::post`] asks.
    pub unsafe fn post(&mut self) -> Result<()> {
        if self.owed >= CREDITS / 2 && self.can_send(Packet::Credit) {
            self.push(None, Packet::Credit, 0);
        }
        if self.work.is_empty() {
            // The peer can send more only once it has heard from this end.
            return Ok(());
        }
        self.post_receives()?;
        Counts::add(|counts| counts.send_posts += 1);
        // SAFETY: the caller's duty. The packets' buffers outlive the queue pair.
        let posted = unsafe { self.queue_pair.post(&self.work, self.made) };
        self.work.clear();
        posted.map_err(verbs_failed)
    }

    /// Takes in completions, up to the next that is not of the stream.
    pub fn next_arrival(&mut self) -> Result<Option<Arrival>> {
        while let Some(completion) = self.queue_pair.poll().map_err(verbs_failed)? {
            Counts::add(|counts| counts.completions += 1);
            let buffer = completion.id as usize;
            let arrival = match completion.done {
                Done::Failed(cause) => return Err(failed(Errno::ECONNABORTED, cause)),
                Done::Sent => {
                    self.delivered = completion.id;
                    continue;
                }
                Done::Written(count) => Arrival::Written(count),
                Done::Received(length, closed) => match self.decode(buffer, length, closed)? {
                    (packet, bytes) if packet.takes_credit() => {
                        self.unread.push_back(Unread { packet, buffer, bytes });
                        continue;
                    }
                    (packet, _) => Arrival::Packet(packet),
                },
            };
            self.to_post.push(buffer);
            return Ok(Some(arrival));
        }
        Ok(None)
    }

    /// The stream's oldest packet, and its bytes that have yet to be read.
    pub fn oldest(&mut self) -> Option<(Packet, &mut Span)> {
        self.unread.front_mut().map(|unread| (unread.packet, &mut unread.bytes))
    }

    pub fn drop_oldest(&mut self) {
        self.to_post.extend(self.unread.pop_front().map(|unread| unread.buffer));
        self.owed += 1;
    }

    fn decode(
        &mut self,
        buffer: usize,
        length: usize,
        closed: Option<u32>,
    ) -> Result<(Packet, Span)> {
        let span = Span { length: length.min(PACKET_BYTES), ..self.buffer(buffer) };
        // SAFETY: the buffer is this connection's, and the device is done with it.
        let bytes = unsafe { slice::from_raw_parts(span.address as *const u8, span.length) };
        let Some((&[kind, credits, _, _, number @ ..], body)) =
            bytes.split_first_chunk::<HEADER_BYTES>()
        else {
            return Err(violation("a packet has no header"));
        };
        let number = u32::from_le_bytes(number);
        let packet = match (kind, closed, body.first_chunk()) {
            (1, _, _) => Packet::Data(number),
            (2, _, _) => Packet::End,
            (3, _, Some(&address)) => {
                Packet::Window(Remote { address: u64::from_le_bytes(address), key: number })
            }
            (4, _, _) => Packet::NoWindow,
            (5, Some(key), _) => Packet::CloseWindow(key),
            (6, _, _) => Packet::Credit,
            _ => return Err(violation("a packet is of an unknown kind")),
        };
        self.credits += usize::from(credits);
        self.peer_used += usize::from(packet.takes_credit());
        if self.credits > CREDITS || self.peer_used > CREDITS {
            return Err(violation("its credits do not add up"));
        }
        Ok((packet, span.after(HEADER_BYTES)))
    }

    fn post_receives(&mut self) -> Result<()> {
        let local =
            |buffer: usize| (buffer as u64, Local::new(self.buffer(buffer), &self.registration));
        let buffers: Vec<_> = self.to_post.iter().copied().map(local).collect();
        self.to_post.clear();
        Counts::add(|counts| counts.receive_posts += u64::from(!buffers.is_empty()));
        // SAFETY: the buffers outlive the queue pair.
        unsafe { self.queue_pair.post_receives(buffers.into_iter()) }.map_err(verbs_failed)
    }

    fn next_buffer(&self) -> Span {
        self.buffer(RECEIVES + (self.made % SENDS as u64) as usize)
    }

    fn buffer(&self, number: usize) -> Span {
        Span { address: self.memory.range().start + number * PACKET_BYTES, length: PACKET_BYTES }
    }
}
