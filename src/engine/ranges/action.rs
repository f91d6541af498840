//! What a reader asks of whoever drives it.

/// One read to start, and then to report through [`super::Reader::read_ended`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Read {
    /// The batch that it is for.
    pub batch: u64,
    /// The window that it is a part of.
    pub window: usize,
    /// Where it starts in the file.
    pub offset: u64,
    /// Its bytes.
    pub length: usize,
    /// Whether it should yield to other work.
    pub background: bool,
}

/// Something that is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Read from a source into a place in the reader's memory.
    ReadToMemory {
        /// What to read.
        read: Read,
        /// Which of the batch's sources.
        source: usize,
        /// Where its first byte goes.
        place: usize,
    },
    /// Read a part of a range into that part of its own buffer.
    ReadToBuffer {
        /// What to read.
        read: Read,
        /// The range's number.
        range: usize,
    },
    /// Have the caller who waits with this ticket ask again.
    Wake(u64),
}
