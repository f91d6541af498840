//! The rings that have registered a file, and so would keep it open after it is closed.

use std::os::fd::{AsRawFd, RawFd};
use std::sync::{Arc, Mutex};

use crate::sys::FileTable;

/// Takes a descriptor out of every table when dropped, which must be before it is closed.
#[derive(Debug)]
pub(super) struct Registrations {
    descriptor: RawFd,
    tables: Mutex<Vec<Arc<FileTable>>>,
}

impl Registrations {
    pub fn new(file: &impl AsRawFd) -> Registrations {
        Registrations { descriptor: file.as_raw_fd(), tables: Mutex::default() }
    }

    pub fn add(&self, table: &Arc<FileTable>) -> bool {
        let added = table.insert(self.descriptor).is_ok();
        if added {
            let mut tables = self.tables.lock().unwrap();
            tables.retain(|table| !table.is_retired());
            tables.push(table.clone());
        }
        added
    }
}

impl Drop for Registrations {
    fn drop(&mut self) {
        self.tables.get_mut().unwrap().iter().for_each(|table| table.remove(self.descriptor));
    }
}
