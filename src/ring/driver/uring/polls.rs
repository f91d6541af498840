//! The multishot polls that turn a descriptor's changes into completions.

use std::collections::HashMap;
use std::os::fd::RawFd;

use io_uring::types::Fd;
use io_uring::{cqueue, opcode, squeue};

use crate::ring::Signal;

/// Marks a poll's user data. A serial number follows, and the key is in the low half.
const POLL: u64 = 0b10 << 62;
const SERIAL_MASK: u32 = (1 << 30) - 1;
const HUNG_UP: i32 = (libc::POLLRDHUP | libc::POLLHUP | libc::POLLERR) as i32;

#[derive(Default)]
pub(super) struct Polls {
    /// By user data.
    descriptors: HashMap<u64, RawFd>,
    user_data: HashMap<RawFd, u64>,
    /// New polls, and those that the kernel has ended, as it does when completions overflow.
    unarmed: Vec<u64>,
    serial: u32,
}

impl Polls {
    pub fn is_poll(user_data: u64) -> bool {
        user_data >> 62 == POLL >> 62
    }

    pub fn add(&mut self, descriptor: RawFd, key: u32) {
        self.serial = (self.serial + 1) & SERIAL_MASK;
        let user_data = POLL | u64::from(self.serial) << 32 | u64::from(key);
        self.descriptors.insert(user_data, descriptor);
        self.user_data.insert(descriptor, user_data);
        self.unarmed.push(user_data);
    }

    /// Gives the user data to cancel.
    pub fn remove(&mut self, descriptor: RawFd) -> Option<u64> {
        let user_data = self.user_data.remove(&descriptor)?;
        self.descriptors.remove(&user_data).map(|_| user_data)
    }

    /// The entry for a poll that the kernel does not have.
    pub fn next_to_arm(&mut self) -> Option<squeue::Entry> {
        let events = (libc::POLLIN | libc::POLLOUT | libc::POLLRDHUP) as u32;
        std::iter::from_fn(|| self.unarmed.pop()).find_map(|user_data| {
            let poll = opcode::PollAdd::new(Fd(*self.descriptors.get(&user_data)?), events);
            Some(poll.multi(true).build().user_data(user_data))
        })
    }

    #[inline]
    pub fn signal(&mut self, completion: &cqueue::Entry) -> Signal {
        if !cqueue::more(completion.flags()) {
            self.unarmed.push(completion.user_data());
        }
        // After an error, the owner finds out what its descriptor has to say.
        let events = if completion.result() < 0 { HUNG_UP } else { completion.result() };
        Signal { key: completion.user_data() as u32, hung_up: events & HUNG_UP != 0 }
    }
}
