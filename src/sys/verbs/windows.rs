//! Whether a device's memory windows can be relied on.

use std::{env, fs, mem};

use rdma_mummy_sys::*;

use super::{Result, succeeded};

const SOFT_ROCE_VENDOR: u32 = 0xff_ffff;
const MELLANOX_VENDOR: u32 = 0x02c9;

/// # Safety
///
/// `context` must be open.
pub(super) unsafe fn has_sound_windows(context: *mut ibv_context) -> Result<bool> {
    // SAFETY: the caller's duty. Zeros are valid.
    let device = unsafe {
        let mut device: ibv_device_attr = mem::zeroed();
        succeeded(ibv_query_device(context, &mut device))?;
        device
    };
    Ok(match device.vendor_id {
        // It holds a peer neither to a window's bounds nor to closing it once.
        SOFT_ROCE_VENDOR => env::var_os("RINGBRIDGE_SOFT_ROCE_WINDOWS").is_some(),
        // Older providers can corrupt the work that opens one.
        MELLANOX_VENDOR => rdma_core_release() >= Some(41),
        _ => true,
    })
}

/// Only the library's file name tells, as `libibverbs.so.1.14.44.0` does of release 44.
fn rdma_core_release() -> Option<u32> {
    let maps = fs::read("/proc/self/maps").ok()?;
    String::from_utf8_lossy(&maps).split_once("libibverbs.so.1.")?.1.split('.').nth(1)?.parse().ok()
}
