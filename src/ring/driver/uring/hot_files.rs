//! Registers the files that a ring uses most.
//!
//! The kernel counts references to a registered file without locked instructions, which saves
//! about 50 ns of each request.

use std::os::fd::AsRawFd;
use std::sync::Arc;

use io_uring::IoUring;

use crate::file::Descriptor;
use crate::sys::FileTable;

/// Descriptors from this number on are never registered. The kernel spends 8 bytes on each place.
const PLACES: usize = 8192;
/// Registering and removing a file cost about as much as this many requests save.
const HOT_AFTER: u32 = 128;

#[derive(Clone, Copy, Default)]
struct Place {
    /// The [`Descriptor::serial`] of the file that last had this number.
    serial: u64,
    uses: u32,
    registered: bool,
}

#[derive(Default)]
pub(super) struct HotFiles {
    /// Set up for the first hot file. Inside is `None` if the kernel (before 5.19) refused.
    table: Option<Option<Arc<FileTable>>>,
    places: Vec<Place>,
}

impl HotFiles {
    /// Counts a use of `file`, and tells whether it is registered under its descriptor's number.
    #[inline]
    pub fn is_registered(&mut self, file: &Descriptor, ring: &IoUring) -> bool {
        match self.places.get(file.as_raw_fd() as usize) {
            Some(place) if place.serial == file.serial() && place.uses == HOT_AFTER => {
                place.registered
            }
            _ => self.warm(file, ring),
        }
    }

    fn warm(&mut self, file: &Descriptor, ring: &IoUring) -> bool {
        let number = file.as_raw_fd() as usize;
        if number >= PLACES {
            return false;
        }
        self.places.resize(self.places.len().max(number + 1), Place::default());
        let place = &mut self.places[number];
        if place.serial != file.serial() {
            *place = Place { serial: file.serial(), ..Place::default() };
        }
        place.uses += 1;
        if place.uses == HOT_AFTER {
            let table = self.table.get_or_insert_with(|| register_table(ring));
            place.registered = table.as_ref().is_some_and(|table| file.register_with(table));
        }
        place.registered
    }

    /// Lets go of every file. This must come before the ring is closed.
    pub fn close(&mut self, ring: &IoUring) {
        if let Some(table) = self.table.take().flatten() {
            // Closing the ring would do this too, but only some time later.
            let _ = ring.submitter().unregister_files();
            table.retire();
        }
    }
}

fn register_table(ring: &IoUring) -> Option<Arc<FileTable>> {
    // The table may be no larger than the limit on open files, which is commonly 1,024.
    let register = |places: &usize| ring.submitter().register_files_sparse(*places as u32).is_ok();
    [PLACES, 1024].into_iter().find(register)?;
    // SAFETY: the driver calls `close`, which retires the table, before it closes the ring.
    Some(Arc::new(unsafe { FileTable::new(ring.as_raw_fd()) }))
}
