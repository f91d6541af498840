//! How an operation becomes a submission queue entry.

use std::os::fd::AsRawFd;

use io_uring::opcode::{Read, Readv, Write, Writev};
use io_uring::squeue::{Entry, Flags};
use io_uring::types::Fd;

use crate::ring::{Op, Transfer};
use crate::sys::Direction;

/// The kernel cuts a transfer to 2 GiB less a page, and takes what is left for full success.
const MAX_UNCLAMPED_BYTES: usize = (1 << 31) - (1 << 16);

/// Whether the kernel does `op` exactly as a worker would, and ends a chain when it falls short.
#[inline]
pub(super) fn suits_kernel(op: &Op) -> bool {
    match op {
        Op::Nop => true,
        Op::Transfer(transfer) if transfer.length > MAX_UNCLAMPED_BYTES => false,
        // It would cut a transfer short where a blocking call carries on.
        Op::Transfer(transfer) if transfer.file.is_character_device() => false,
        Op::Transfer(read) if read.direction == Direction::Read => true,
        Op::Transfer(write) => {
            let syncs_cache = write.options.durable && write.file.may_have_dirty_pages();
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
    flags.set(Flags::ASYNC, transfer.options.force_async || transfer.file.stalls_submit());
    entry.flags(flags)
}
