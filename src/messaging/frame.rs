//! The layout of the bytes on the wire, as `docs/wire-format.md` gives it.

use std::time::Duration;

use super::Failure;
use super::failure::failure;

/// The version of the protocol.
pub const VERSION: u8 = 1;
/// What each side sends first.
pub const PREAMBLE: [u8; HEADER_BYTES] = [b'R', b'B', b'R', b'I', b'D', b'G', b'E', VERSION];
/// The size of the preamble, and of each frame's header.
pub const HEADER_BYTES: usize = 8;
/// The size of the largest message.
pub const MAX_PAYLOAD_BYTES: u32 = 1 << 30;
/// The size of the longest URI or reason.
pub const MAX_TEXT_BYTES: u32 = 4096;
/// The most credits that one side grants.
pub const MAX_WINDOW: u32 = 1 << 16;

/// What a frame is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The client's terms and URI.
    Hello = 1,
    /// The server's terms.
    Welcome,
    /// Why the sender is ending the session at once.
    Refusal,
    /// A message that the server must answer.
    Request,
    /// The answer to a request.
    Response,
    /// Why a request gets no response.
    Error,
    /// A message that has no answer.
    OneWay,
    /// The client no longer wants an answer.
    Cancel,
    /// So many one-way messages have been dealt with.
    Credit,
    /// The sender is alive.
    Ping,
    /// The sender will start no more requests or one-way messages.
    Goodbye,
}

/// The start of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// What the frame is for.
    pub kind: Kind,
    /// The request's id or the count of credits, below 2^24.
    pub number: u32,
    /// How many bytes follow.
    pub length: u32,
}

impl Header {
    /// Its bytes.
    #[inline]
    pub fn encode(self) -> [u8; HEADER_BYTES] {
        (u64::from(self.length) | u64::from(self.number) << 32 | (self.kind as u64) << 56)
            .to_le_bytes()
    }

    /// Reads one, and checks that its length suits its kind.
    #[inline]
    pub fn decode(bytes: [u8; HEADER_BYTES]) -> Result<Header, Failure> {
        let word = u64::from_le_bytes(bytes);
        let (length, number) = (word as u32, (word >> 32) as u32 & 0xff_ffff);
        let (kind, most) = match word >> 56 {
            1 => (Kind::Hello, Terms::BYTES as u32 + MAX_TEXT_BYTES),
            2 => (Kind::Welcome, Terms::BYTES as u32),
            3 => (Kind::Refusal, MAX_TEXT_BYTES),
            4 => (Kind::Request, MAX_PAYLOAD_BYTES),
            5 => (Kind::Response, MAX_PAYLOAD_BYTES),
            6 => (Kind::Error, MAX_TEXT_BYTES),
            7 => (Kind::OneWay, MAX_PAYLOAD_BYTES),
            8 => (Kind::Cancel, 0),
            9 => (Kind::Credit, 0),
            10 => (Kind::Ping, 0),
            11 => (Kind::Goodbye, 0),
            code => return Err(failure!(Protocol, "a frame is of the unknown kind {code}")),
        };
        if length > most {
            return Err(too_long(kind, length, most));
        }
        Ok(Header { kind, number, length })
    }
}

#[cold]
fn too_long(kind: Kind, length: u32, most: u32) -> Failure {
    failure!(Protocol, "a {kind:?} frame claims {length} bytes, and the most is {most}")
}

pub(super) fn check_preamble(bytes: [u8; HEADER_BYTES]) -> Result<(), Failure> {
    let [magic @ .., version] = bytes;
    if !PREAMBLE.starts_with(&magic) {
        let start = bytes.escape_ascii();
        return Err(failure!(
            Protocol,
            "the stream begins with \"{start}\", so it is not ringbridge's"
        ));
    }
    if version != VERSION {
        return Err(failure!(
            Protocol,
            "the two ends speak protocol versions {version} and {VERSION}"
        ));
    }
    Ok(())
}

/// What one side tells the other about itself in the handshake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    /// The credits that it grants.
    pub window: u32,
    /// The size of the largest request or one-way message that it takes.
    pub max_message: u32,
    /// How long it puts up with silence.
    pub keep_alive: Option<Duration>,
}

impl Terms {
    const BYTES: usize = 12;

    /// Their bytes.
    pub fn encode(self) -> Vec<u8> {
        let keep_alive_ms = self.keep_alive.map_or(0, |time| time.as_millis() as u32);
        [self.window, self.max_message, keep_alive_ms].map(u32::to_le_bytes).concat()
    }

    /// Reads them from the start of a frame's body, and gives the rest too.
    pub fn decode(body: &[u8]) -> Result<(Terms, &[u8]), Failure> {
        let ([window, max_message, keep_alive_ms, ..], _) = body.as_chunks() else {
            return Err(failure!(Protocol, "a handshake of {} bytes is too short", body.len()));
        };
        let [window, max_message, keep_alive_ms] =
            [*window, *max_message, *keep_alive_ms].map(u32::from_le_bytes);
        if window > MAX_WINDOW {
            return Err(failure!(
                Protocol,
                "{window} credits are granted, and the most is {MAX_WINDOW}"
            ));
        }
        let keep_alive = (keep_alive_ms > 0).then(|| Duration::from_millis(keep_alive_ms.into()));
        Ok((Terms { window, max_message, keep_alive }, &body[Terms::BYTES..]))
    }
}

/// As much of a reason as a frame holds.
pub(super) fn encode_text(text: &str) -> &[u8] {
    let fits =
        (0..=text.len().min(MAX_TEXT_BYTES as usize)).rfind(|&end| text.is_char_boundary(end));
    &text.as_bytes()[..fits.unwrap_or(0)]
}

/// A peer's words, with nothing in them that could forge a line of a log or steer a terminal.
pub(super) fn decode_text(bytes: &[u8]) -> String {
    let mut text = String::new();
    for character in String::from_utf8_lossy(bytes).chars() {
        if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    text
}
