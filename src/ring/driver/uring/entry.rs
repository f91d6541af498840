//! How an operation becomes a submission queue entry, and the kernel's answer a result.

use std::os::fd::AsRawFd;

use io_uring::opcode::{Read, Readv, Write, Writev};
use io_uring::squeue::{Entry, Flags};
use io_uring::types::Fd;

use crate::ring::{Op, Transfer};
use crate::sys::{Direction, Errno};

/// Whether the kernel does `op` exactly as a worker would, and ends a chain when it falls short.
#[inline]
pub(super) fn suits_kernel(op: &Op) -> bool {
    match op {
        Op::Nop => true,
        Op::Transfer(read) if read.direction == Direction::Read => true,
        Op::Transfer(write) => {
            let syncs_cache = write.options.durable && !write.file.is_direct();
            !syncs_cache && write.file.check_durability().is_ok()
        }
        _ => false,
    }
}

/// The entry for a transfer, whose file may be `registered` under its descriptor's number.
#[inline]
pub(super) fn for_transfer(transfer: &Transfer, registered: bool) -> Entry {
    let (fd, offset) = (Fd(transfer.file.as_raw_fd()), transfer.offset as u64);
    let durable = if transfer.options.durable { libc::RWF_DSYNC } else { 0 };
    let entry = match (transfer.direction, transfer.spans()) {
        (Direction::Read, [span]) => {
            Read::new(fd, span.address as _, span.length as u32).offset(offset).build()
        }
        (Direction::Read, spans) => {
            Readv::new(fd, spans.as_ptr().cast(), spans.len() as u32).offset(offset).build()
        }
        (Direction::Write, [span]) => Write::new(fd, span.address as _, span.length as u32)
            .offset(offset)
            .rw_flags(durable)
            .build(),
        (Direction::Write, spans) => Writev::new(fd, spans.as_ptr().cast(), spans.len() as u32)
            .offset(offset)
            .rw_flags(durable)
            .build(),
    };
    let mut flags = Flags::empty();
    flags.set(Flags::FIXED_FILE, registered);
    flags.set(Flags::ASYNC, transfer.options.force_async);
    entry.flags(flags)
}

/// The result to report for an operation that the kernel ended with `result`.
#[inline]
pub(super) fn conclude(op: &Op, result: i32) -> i32 {
    match op {
        Op::Transfer(write) if write.direction == Direction::Write => {
            let outcome = Errno::of(result).map_or(Ok(result as usize), Err);
            let outcome = write.file.conclude_write(write.options.durable, outcome);
            outcome.map_or_else(Errno::result, |count| count as i32)
        }
        _ => result,
    }
}
