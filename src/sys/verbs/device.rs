//! RDMA devices, and the memory that is registered with them.

use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Mutex;

use rdma_mummy_sys::*;

use super::{Result, made, text_of};

/// Why there is no RDMA here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    /// libibverbs or librdmacm is not installed.
    Libraries,
    /// They find no device.
    Devices,
}

/// The names of the devices, of which there is at least one.
pub fn devices() -> std::result::Result<Vec<String>, Absence> {
    for library in [c"libibverbs.so.1", c"librdmacm.so.1"] {
        // SAFETY: the name is a C string, and this loads nothing.
        if unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_null()
        {
            return Err(Absence::Libraries);
        }
    }
    let mut count = 0;
    // SAFETY: the list has `count` devices, each with a name, until it is freed.
    let names = unsafe {
        let list = made(ibv_get_device_list(&mut count)).map_err(|_| Absence::Devices)?;
        let name = |index| text_of(ibv_get_device_name(list.add(index).read()));
        let names: Vec<String> = (0..count as usize).map(name).collect();
        ibv_free_device_list(list.as_ptr());
        names
    };
    if names.is_empty() { Err(Absence::Devices) } else { Ok(names) }
}

/// A device's one protection domain, which lasts as long as the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Domain(pub(super) NonNull<ibv_pd>);

// SAFETY: libibverbs lets any thread use a domain.
unsafe impl Send for Domain {}

impl Domain {
    /// # Safety
    ///
    /// `context` must be one that librdmacm has open.
    pub(super) unsafe fn of(context: *mut ibv_context) -> Result<Domain> {
        static DOMAINS: Mutex<Vec<(usize, Domain)>> = Mutex::new(Vec::new());
        let mut domains = DOMAINS.lock().unwrap();
        if let Some(&(_, domain)) = domains.iter().find(|known| known.0 == context as usize) {
            return Ok(domain);
        }
        // SAFETY: the caller's duty. A list of devices that is never freed keeps each one open.
        // Old libraries give no list if any device fails to open, but then close none either.
        let domain = unsafe {
            rdma_get_devices(ptr::null_mut());
            Domain(made(ibv_alloc_pd(context))?)
        };
        domains.push((context as usize, domain));
        Ok(domain)
    }
}

/// Memory that the device may use. No peer can reach it, except through a window.
#[derive(Debug)]
pub struct Registration(pub(super) NonNull<ibv_mr>);

// SAFETY: libibverbs lets any thread use a registration, and it never changes.
unsafe impl Send for Registration {}
// SAFETY: as above.
unsafe impl Sync for Registration {}

impl Registration {
    /// Pins the pages of `range`, which counts against the locked-memory limit. Only work that is
    /// posted later touches them.
    pub fn new(domain: Domain, range: Range<usize>, for_windows: bool) -> Result<Registration> {
        let mut access = ibv_access_flags::IBV_ACCESS_LOCAL_WRITE;
        if for_windows {
            access |= ibv_access_flags::IBV_ACCESS_MW_BIND;
        }
        // SAFETY: the domain lives for good, and the kernel checks the range.
        made(unsafe {
            ibv_reg_mr(domain.0.as_ptr(), range.start as _, range.len(), access.0 as i32)
        })
        .map(Registration)
    }

    pub(super) fn key(&self) -> u32 {
        // SAFETY: it is alive.
        unsafe { self.0.as_ref() }.lkey
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: it is alive, and is not used again.
        unsafe { ibv_dereg_mr(self.0.as_ptr()) };
    }
}
