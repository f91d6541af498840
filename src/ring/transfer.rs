//! A read or write that has passed every check.

use std::ops::Deref;
use std::slice;
use std::sync::Arc;

use crate::error::{self, refuse};
use crate::file::{Descriptor, File};
use crate::sys::{Direction, Errno, Span};

/// The most buffers in one request, which is the kernel's limit.
pub const MAX_SPANS: usize = 1024;

/// How to make one transfer.
#[derive(Clone, Copy, Debug, Default)]
pub struct TransferOptions {
    /// Start it on a worker, even if it could be done while submitting.
    pub force_async: bool,
    /// Complete the write only once it is durable.
    pub durable: bool,
}

/// A list that allocates nothing for one item.
#[derive(Clone, Debug)]
pub enum Few<T> {
    /// Exactly one.
    One(T),
    /// Any number, which stay in place when the list moves.
    Many(Box<[T]>),
}

impl<T> Deref for Few<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Few::One(item) => slice::from_ref(item),
            Few::Many(items) => items,
        }
    }
}

/// A checked read or write. It keeps its file open.
#[derive(Debug)]
pub struct Transfer {
    pub(super) file: Arc<Descriptor>,
    pub(super) direction: Direction,
    pub(super) offset: i64,
    pub(super) length: usize,
    pub(super) options: TransferOptions,
    /// Its maker holds its pooled buffers, and has looked in the page cache.
    pub(super) planned: bool,
    spans: Few<Span>,
}

impl Transfer {
    /// Checks a transfer between `spans` and `file` at `offset`.
    ///
    /// # Safety
    ///
    /// If a ring accepts it, the spans must be as [`crate::sys::transfer`] requires until it is
    /// reaped, or the ring is dropped. The ring itself sees to that for a pool's buffers.
    #[inline(always)]
    pub unsafe fn new(
        file: &File,
        direction: Direction,
        spans: &[Span],
        offset: i64,
        mut options: TransferOptions,
    ) -> error::Result<Transfer> {
        let file = file.hold()?;
        file.check_access(direction)?;
        if spans.len() > MAX_SPANS {
            refuse!(
                Argument,
                "{} buffers are more than the {MAX_SPANS} that one request takes",
                spans.len()
            );
        }
        let length = spans.iter().map(|span| span.length).sum();
        if length > i32::MAX as usize {
            refuse!(
                Argument,
                "{length} bytes are more than the {} that one request takes",
                i32::MAX
            );
        }
        file.check_range(offset, length as i64)?;
        file.check_alignment(direction, spans, offset)?;
        match direction {
            Direction::Read if options.durable => {
                refuse!(Argument, "DSYNC is for writes, not reads")
            }
            Direction::Read => {}
            Direction::Write => options.durable |= file.is_synchronous(),
        }
        let spans = match spans {
            &[span] => Few::One(span),
            spans => Few::Many(spans.into()),
        };
        Ok(Transfer { file, direction, offset, length, options, planned: false, spans })
    }

    /// A transfer that a planner has made to keep every rule that [`Transfer::new`] checks.
    ///
    /// # Safety
    ///
    /// As for [`Transfer::new`], but the caller sees to a pool's buffers too.
    #[inline]
    pub unsafe fn planned(
        file: Arc<Descriptor>,
        direction: Direction,
        spans: Few<Span>,
        offset: i64,
    ) -> Transfer {
        let length = spans.iter().map(|span| span.length).sum();
        let durable = direction == Direction::Write && file.is_synchronous();
        let options = TransferOptions { durable, force_async: false };
        Transfer { file, direction, offset, length, options, planned: true, spans }
    }

    /// Its memory. Unless there is exactly one span, they stay in place when the transfer moves.
    #[inline]
    pub(super) fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// Notes what its file must remember, once the kernel has ended it with `result`.
    #[cfg(target_os = "linux")]
    #[inline]
    pub(super) fn conclude(&self, result: i32) {
        if let Some(errno) = Errno::of(result)
            && self.options.durable
        {
            self.file.durable_direct_write_failed(errno, self.planned);
        }
    }

    /// Does it, blocking.
    pub(super) fn perform(&self) -> Result<usize, Errno> {
        // SAFETY: whoever made the transfer vouched for the spans until it is reaped.
        unsafe {
            match self.direction {
                Direction::Read => self.file.read(self.spans(), self.offset),
                Direction::Write if self.planned && !self.file.is_direct() => {
                    self.file.write_anywhere(self.spans(), self.offset)
                }
                Direction::Write => {
                    self.file.write(self.spans(), self.offset, self.options.durable)
                }
            }
        }
    }

    /// Does it, if it is a read that needs no device.
    pub(super) fn perform_cached(&self) -> Option<usize> {
        // SAFETY: as in `perform`.
        unsafe { self.file.read_cached(self.spans(), self.length, self.offset) }
    }
}
