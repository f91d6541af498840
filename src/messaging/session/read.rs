//! Reads the link, and hands each frame to the part of the session that deals with it.
//!
//! Bytes land in a buffer that all sessions share, and bodies are copied from there. What is left
//! of a large body is received straight into its message.

use std::mem;

use super::{Outcome, Phase, Session};
use crate::messaging::aside::Aside;
use crate::messaging::failure::failure;
use crate::messaging::frame::{HEADER_BYTES, Header, Kind};
use crate::messaging::parser::{Parser, Step, Target};
use crate::messaging::shared::Shared;
use crate::messaging::transport::{LARGE_BYTES, Received};
use crate::messaging::{Failure, MessageId};
use crate::sys::Span;

/// The size of the shared buffer. After reading this much, a session lets the others have their turn.
pub(in crate::messaging) const STAGING_BYTES: usize = 256 << 10;

/// Why a session has stopped reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stall {
    /// Its pool has no free message.
    Starved,
    /// Its peer is not taking the answers that it has.
    Backlogged,
    /// An answer has come for a message that the link has yet to give back.
    Early,
}

/// What the body that is arriving is for.
#[derive(Debug, Default)]
pub(super) enum Body {
    #[default]
    Other,
    /// It is filling a message, as it was at the last relief if `aged`.
    Filling { message: MessageId, aged: bool },
    /// It is the peer's message, and is kept until it can have one of the pool's.
    Parked(#[expect(dead_code, reason = "it counts until dropped")] Aside),
}

#[derive(Debug, Default)]
pub(super) struct Reader {
    pub parser: Parser,
    pub body: Body,
    pub stall: Option<Stall>,
    /// What had been read when it stalled, and how much of that has been parsed since.
    unparsed: Vec<u8>,
    parsed: usize,
}

impl Session {
    /// Takes its turn in the loop's list of sessions to read.
    #[inline]
    pub(in crate::messaging) fn read(&mut self, staging: &mut [u8], shared: &mut Shared) {
        self.in_to_read = false;
        if self.phase == Phase::Dialling {
            self.check_attempt(shared);
        } else if self.reader.stall.is_none()
            && let Err(failure) = self.try_read(staging, shared)
        {
            return self.abort(failure, shared);
        }
        // What the peer sent before the link broke has now been read, as far as it can be.
        if let Some(Some(failure)) = self.mute.as_ref().filter(|_| !self.in_to_read) {
            self.abort(failure.clone(), shared);
        }
    }

    /// Its pool has a message for it.
    pub(in crate::messaging) fn feed(&mut self, staging: &mut [u8], shared: &mut Shared) {
        self.inbound.in_line = false;
        self.reader.stall.take_if(|stall| *stall == Stall::Starved);
        if self.reader.stall.is_none()
            && let Err(failure) = self.try_read(staging, shared)
        {
            self.abort(failure, shared);
        }
    }

    fn try_read(&mut self, staging: &mut [u8], shared: &mut Shared) -> Outcome {
        if !self.parking.is_empty() {
            self.unpark(shared);
        }
        let unparsed = mem::take(&mut self.reader.unparsed);
        let left = self.parse(&unparsed[self.reader.parsed..], shared)?;
        if self.reader.stall.is_some() {
            (self.reader.parsed, self.reader.unparsed) = (unparsed.len() - left, unparsed);
            return Ok(());
        }
        self.reader.parsed = 0;

        let mut total = 0;
        while total < STAGING_BYTES {
            if matches!(self.reader.body, Body::Parked(_)) && !self.make_room_for_parked(shared) {
                return Ok(());
            }
            let room = self.reader.parser.room().filter(|room| room.length >= LARGE_BYTES);
            let ahead = self.read_ahead(shared);
            let staged = Span::of_mut(&mut staging[..ahead]);
            let parts = [room.unwrap_or(staged), staged];
            let Some(link) = &mut self.link else { return Ok(()) };
            // SAFETY: the parser's room is in a message that this session has.
            let received = unsafe { link.receive(&parts[usize::from(room.is_none())..]) };
            let count = match received.map_err(lost)? {
                Received::Bytes(count) => count,
                Received::Nothing => return Ok(()),
                Received::End => return self.on_end_of_stream(shared),
            };
            self.liveness.heard |= count > 0;
            total += count;
            let direct = room.map_or(0, |room| room.length.min(count));
            if direct > 0 {
                self.reader.parser.advance(direct);
            }
            let input = &staging[..count - direct];
            let left = self.parse(input, shared)?;
            if self.reader.stall.is_some() {
                self.reader.unparsed = input[input.len() - left..].to_vec();
                return Ok(());
            }
        }
        self.read_later(shared);
        Ok(())
    }

    /// How much to read past the body that is filling a message.
    #[inline]
    fn read_ahead(&self, shared: &Shared) -> usize {
        let parser = &self.reader.parser;
        // The next body may be as large, and then a system call costs less than copying its start.
        if parser.header().length as usize >= STAGING_BYTES
            && (parser.room().is_some() || parser.is_between_frames())
        {
            return HEADER_BYTES;
        }
        match self.inbound.pool.filter(|_| self.is_server).map(|pool| shared.messages.pool(pool)) {
            // Thousands of starved sessions would each keep what they had read.
            Some(pool) if pool.available() == 0 => 4096,
            _ => STAGING_BYTES,
        }
    }

    /// Gives the count of bytes left over, of which there are none unless it stalls.
    fn parse(&mut self, mut input: &[u8], shared: &mut Shared) -> Outcome<usize> {
        while self.reader.stall.is_none() {
            let mut step = self.reader.parser.step(&mut input)?;
            if let Step::Begin(header) = step {
                let Some(target) = self.begin_frame(header, shared)? else {
                    return Ok(input.len());
                };
                // SAFETY: memory is that of `Body::Filling`'s message, which has room. The parser
                // is diverted before that message goes anywhere but to the end of its frame.
                unsafe { self.reader.parser.aim(target) };
                step = self.reader.parser.step(&mut input)?;
            }
            let Step::End(header) = step else { break };
            self.end_frame(header, shared)?;
            self.reader.parser.finish();
        }
        Ok(input.len())
    }

    /// Says where a frame's body goes, or else has stalled.
    #[inline]
    fn begin_frame(&mut self, header: Header, shared: &mut Shared) -> Outcome<Option<Target>> {
        match (header.kind, self.phase, self.is_server) {
            (Kind::Request, Phase::Open, true) | (Kind::OneWay, Phase::Open, _) => {
                self.begin_arrival(header, shared)
            }
            (Kind::Response | Kind::Error, Phase::Open, false) if self.is_early(header.number) => {
                self.reader.stall = Some(Stall::Early);
                Ok(None)
            }
            (Kind::Response, Phase::Open, false) => self.begin_response(header, shared).map(Some),
            (Kind::Hello, Phase::Greeting, true)
            | (Kind::Welcome, Phase::Greeting, false)
            | (Kind::Error, Phase::Open, false)
            | (Kind::Cancel, Phase::Open, true)
            | (Kind::Credit | Kind::Ping | Kind::Goodbye, Phase::Open, _)
            | (Kind::Refusal, ..) => Ok(Some(Target::Kept)),
            (_, Phase::Leaving, _) => Ok(Some(Target::Skipped)),
            (kind, ..) => Err(failure!(Protocol, "a {kind:?} frame is out of place")),
        }
    }

    #[inline]
    fn end_frame(&mut self, header: Header, shared: &mut Shared) -> Outcome {
        match header.kind {
            // Only an abort still matters.
            kind if self.phase == Phase::Leaving && kind != Kind::Refusal => {
                drop(self.reader.parser.take_kept())
            }
            Kind::Request | Kind::OneWay => self.end_arrival(header, shared),
            Kind::Response => self.end_response(header, shared),
            _ => return self.end_control_frame(header, shared),
        }
        Ok(())
    }

    #[inline(never)]
    fn end_control_frame(&mut self, header: Header, shared: &mut Shared) -> Outcome {
        let body = self.reader.parser.take_kept();
        match header.kind {
            Kind::Hello => self.on_hello(&body, shared)?,
            Kind::Welcome => self.on_welcome(&body, shared)?,
            Kind::Refusal => return Err(self.on_refusal(&body)),
            Kind::Error => self.on_error(header.number, &body, shared)?,
            Kind::Credit => self.on_credit(header.number, shared)?,
            Kind::Cancel => self.on_cancel(header.number, shared),
            Kind::Goodbye => self.on_goodbye(shared),
            Kind::Ping | Kind::Request | Kind::OneWay | Kind::Response => {}
        }
        Ok(())
    }
}

#[cold]
pub(super) fn lost(error: crate::error::Error) -> Failure {
    failure!(Lost, "the connection broke: {error}")
}
