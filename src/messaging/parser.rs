//! Cuts a stream of bytes into frames, wherever it happens to be split.

use std::{mem, ptr, slice};

use super::Failure;
use super::frame::{HEADER_BYTES, Header, Kind, check_preamble};
use crate::sys::Span;

/// How far [`Parser::step`] got. Each is given again until it is acted on, so a caller can pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The input has run out.
    Hungry,
    /// A frame begins. The caller says where its body goes, with [`Parser::aim`].
    Begin(Header),
    /// Its body has come. The caller goes on with [`Parser::finish`].
    End(Header),
}

/// Where a body goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// To this address.
    Memory(usize),
    /// To the parser's own memory, which grows only as bytes arrive.
    Kept,
    /// Nowhere.
    Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Preamble,
    Header,
    Begun,
    Body(Target),
}

/// One connection's place in its stream.
#[derive(Debug)]
pub struct Parser {
    state: State,
    /// The start of a preamble or header that was split.
    partial: [u8; HEADER_BYTES],
    partial_length: usize,
    header: Header,
    /// How much of the body has come.
    received: usize,
    kept: Vec<u8>,
}

impl Default for Parser {
    fn default() -> Parser {
        Parser {
            state: State::Preamble,
            partial: [0; HEADER_BYTES],
            partial_length: 0,
            header: Header { kind: Kind::Ping, number: 0, length: 0 },
            received: 0,
            kept: Vec::new(),
        }
    }
}

impl Parser {
    /// Takes what it can from the front of `input`.
    #[inline(always)]
    pub fn step(&mut self, input: &mut &[u8]) -> Result<Step, Failure> {
        if self.state == State::Preamble {
            let Some(preamble) = self.gather(input) else { return Ok(Step::Hungry) };
            check_preamble(preamble)?;
            self.state = State::Header;
        }
        if self.state == State::Header {
            let Some(header) = self.gather(input) else { return Ok(Step::Hungry) };
            self.header = Header::decode(header)?;
            self.state = State::Begun;
        }
        let State::Body(target) = self.state else { return Ok(Step::Begin(self.header)) };
        let bytes;
        (bytes, *input) = input.split_at(self.missing().min(input.len()));
        match target {
            // SAFETY: whoever aimed here vouched for the whole body's room.
            Target::Memory(address) => unsafe {
                let next = (address + self.received) as *mut u8;
                ptr::copy_nonoverlapping(bytes.as_ptr(), next, bytes.len());
            },
            Target::Kept => self.kept.extend_from_slice(bytes),
            Target::Skipped => {}
        }
        self.received += bytes.len();
        Ok(if self.missing() == 0 { Step::End(self.header) } else { Step::Hungry })
    }

    /// Says where the body of the frame that has begun goes.
    ///
    /// # Safety
    ///
    /// Memory must have room for the body, and stay valid until it is finished or diverted.
    #[inline]
    pub unsafe fn aim(&mut self, target: Target) {
        self.state = State::Body(target);
        self.received = 0;
    }

    /// Ends the frame whose body has come.
    #[inline]
    pub fn finish(&mut self) {
        self.state = State::Header;
    }

    /// Takes a body that was kept.
    pub fn take_kept(&mut self) -> Vec<u8> {
        mem::take(&mut self.kept)
    }

    /// Leaves the memory that a body was aimed at, and wipes what it put there. The body is kept,
    /// from its start, or else skipped.
    pub fn divert(&mut self, keep: bool) {
        if let State::Body(Target::Memory(address)) = self.state {
            // SAFETY: the memory is valid until now, and nothing else has it.
            let written = unsafe { slice::from_raw_parts_mut(address as *mut u8, self.received) };
            if keep {
                self.kept.extend_from_slice(written);
            }
            written.fill(0);
            self.state = State::Body(if keep { Target::Kept } else { Target::Skipped });
        }
    }

    /// Moves a body that is being kept to memory.
    ///
    /// # Safety
    ///
    /// As for [`Parser::aim`].
    pub unsafe fn resume_at(&mut self, address: usize) {
        assert_eq!(self.state, State::Body(Target::Kept));
        let kept = self.take_kept();
        // SAFETY: the memory has room for the whole body, of which this is the start.
        unsafe { ptr::copy_nonoverlapping(kept.as_ptr(), address as *mut u8, kept.len()) };
        self.state = State::Body(Target::Memory(address));
    }

    /// How much of the last frame's body has come.
    pub fn received(&self) -> usize {
        self.received
    }

    /// The rest of a body's memory, which the caller may fill itself and then [`Parser::advance`].
    #[inline]
    pub fn room(&self) -> Option<Span> {
        let State::Body(Target::Memory(address)) = self.state else { return None };
        Some(Span { address: address + self.received, length: self.missing() })
    }

    /// Notes that the caller has filled the start of the [`Parser::room`].
    #[inline]
    pub fn advance(&mut self, count: usize) {
        assert!(count <= self.missing(), "the bytes fit the room");
        self.received += count;
    }

    /// The header of the last frame that began.
    #[inline]
    pub fn header(&self) -> Header {
        self.header
    }

    /// Whether the stream could end here.
    pub fn is_between_frames(&self) -> bool {
        matches!(self.state, State::Preamble | State::Header) && self.partial_length == 0
    }

    #[inline]
    fn missing(&self) -> usize {
        self.header.length as usize - self.received
    }

    #[inline(always)]
    fn gather(&mut self, input: &mut &[u8]) -> Option<[u8; HEADER_BYTES]> {
        if self.partial_length == 0
            && let Some((whole, rest)) = input.split_first_chunk()
        {
            *input = rest;
            return Some(*whole);
        }
        let bytes;
        (bytes, *input) = input.split_at((HEADER_BYTES - self.partial_length).min(input.len()));
        self.partial[self.partial_length..][..bytes.len()].copy_from_slice(bytes);
        self.partial_length += bytes.len();
        (self.partial_length == HEADER_BYTES).then(|| {
            self.partial_length = 0;
            self.partial
        })
    }
}
