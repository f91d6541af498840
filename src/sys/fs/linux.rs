//! File calls on Linux.

use std::fs::File;
use std::mem;
use std::os::fd::AsRawFd;

use super::{Advice, Allocation, FileSystem};
use crate::sys::errno::retry;
use crate::sys::{Errno, page_size};

/// Sets whether `file` bypasses the page cache. `EINVAL` means that its file system cannot.
pub fn set_direct(file: &File, direct: bool) -> Result<(), Errno> {
    // SAFETY: neither command touches memory.
    unsafe {
        let flags = retry(|| libc::fcntl(file.as_raw_fd(), libc::F_GETFL))?;
        let flags = if direct { flags | libc::O_DIRECT } else { flags & !libc::O_DIRECT };
        retry(|| libc::fcntl(file.as_raw_fd(), libc::F_SETFL, flags))?;
    }
    Ok(())
}

/// The multiples that direct I/O on `file` needs of addresses, and of offsets and lengths.
///
/// Zeros mean that the file has no direct I/O. `None` means that the kernel (before 6.1) or the
/// file system does not say.
pub fn direct_alignment(file: &File) -> Option<(u32, u32)> {
    /// The parts of `struct statx` that matter here. Old C libraries have neither it nor its call.
    #[repr(C, align(8))]
    struct Statx {
        mask: u32,
        _before: [u32; 37],
        dio_mem_align: u32,
        dio_offset_align: u32,
        _after: [u32; 24],
    }
    const _: () =
        assert!(mem::offset_of!(Statx, dio_mem_align) == 0x98 && size_of::<Statx>() == 256);
    const STATX_DIOALIGN: u32 = 0x2000;

    // SAFETY: all zeros are a valid Statx, and the kernel fills no more than its 256 bytes.
    let answer = unsafe {
        let mut answer: Statx = mem::zeroed();
        let (fd, path, flags) = (file.as_raw_fd(), c"".as_ptr(), libc::AT_EMPTY_PATH);
        retry(|| libc::syscall(libc::SYS_statx, fd, path, flags, STATX_DIOALIGN, &raw mut answer))
            .ok()?;
        answer
    };
    (answer.mask & STATX_DIOALIGN != 0).then_some((answer.dio_mem_align, answer.dio_offset_align))
}

/// Where `file` lives.
pub fn file_system(file: &File) -> FileSystem {
    // SAFETY: all zeros are a valid statfs, which outlives the call, and stays so if that fails.
    let magic = unsafe {
        let mut answer: libc::statfs = mem::zeroed();
        libc::fstatfs(file.as_raw_fd(), &mut answer);
        answer.f_type as u32
    };
    const XFS_SUPER_MAGIC: u32 = u32::from_be_bytes(*b"XFSB");
    let known = [
        (libc::TMPFS_MAGIC as u32, FileSystem::Memory),
        (libc::OVERLAYFS_SUPER_MAGIC as u32, FileSystem::Overlay),
        (libc::EXT4_SUPER_MAGIC as u32, FileSystem::Disk),
        (libc::FUSE_SUPER_MAGIC as u32, FileSystem::Fuse),
        (libc::PROC_SUPER_MAGIC as u32, FileSystem::Settings),
        (libc::SYSFS_MAGIC as u32, FileSystem::Settings),
        (libc::CGROUP2_SUPER_MAGIC as u32, FileSystem::Settings),
        (XFS_SUPER_MAGIC, FileSystem::Disk),
        (libc::BTRFS_SUPER_MAGIC as u32, FileSystem::Disk),
        (libc::F2FS_SUPER_MAGIC as u32, FileSystem::Disk),
    ];
    known.iter().find(|known| known.0 == magic).map_or(FileSystem::Other, |known| known.1)
}

/// Reserves or frees `length` bytes of `file` at `offset`.
pub fn allocate(file: &File, how: Allocation, offset: i64, length: i64) -> Result<(), Errno> {
    let mode = match how {
        Allocation::Extend => 0,
        Allocation::KeepSize => libc::FALLOC_FL_KEEP_SIZE,
        Allocation::PunchHole => libc::FALLOC_FL_KEEP_SIZE | libc::FALLOC_FL_PUNCH_HOLE,
    };
    // SAFETY: fallocate touches no memory.
    retry(|| unsafe { libc::fallocate(file.as_raw_fd(), mode, offset, length) }).map(drop)
}

/// Tells the page cache about `length` bytes of `file` at `offset`. Zero means up to the end.
pub fn advise(file: &File, advice: Advice, offset: i64, length: i64) -> Result<(), Errno> {
    let advice = match advice {
        Advice::Normal => libc::POSIX_FADV_NORMAL,
        Advice::Sequential => libc::POSIX_FADV_SEQUENTIAL,
        Advice::Random => libc::POSIX_FADV_RANDOM,
        Advice::WillNeed => libc::POSIX_FADV_WILLNEED,
        Advice::DontNeed => libc::POSIX_FADV_DONTNEED,
        Advice::NoReuse => libc::POSIX_FADV_NOREUSE,
    };
    // SAFETY: posix_fadvise touches no memory.
    match unsafe { libc::posix_fadvise(file.as_raw_fd(), offset, length, advice) } {
        0 => Ok(()),
        errno => Err(Errno(errno)),
    }
}

/// Sends the dirty pages of `file` to the device, and waits for them. That makes nothing durable.
pub fn write_back(file: &File) -> Result<(), Errno> {
    let flags = libc::SYNC_FILE_RANGE_WRITE | libc::SYNC_FILE_RANGE_WAIT_AFTER;
    // SAFETY: sync_file_range touches no memory.
    match retry(|| unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, flags) }) {
        // A sandbox may lack the call, and nothing but pacing depends on it.
        Ok(_) | Err(Errno::ENOSYS | Errno::EPERM) => Ok(()),
        Err(errno) => Err(errno),
    }
}

/// Copies up to `length` bytes between two files, each at an offset, inside the kernel.
pub fn copy(from: (&File, i64), to: (&File, i64), length: usize) -> Result<usize, Errno> {
    let (source, target) = (from.0.as_raw_fd(), to.0.as_raw_fd());
    let (mut from, mut to) = (from.1, to.1);
    // SAFETY: both offsets outlive the call. Old C libraries lack the wrapper.
    let copied = retry(|| unsafe {
        let call = libc::SYS_copy_file_range;
        libc::syscall(call, source, &raw mut from, target, &raw mut to, length, 0)
    });
    copied.map(|count| count as usize)
}

/// Whether all of a range that is not empty is in the page cache, if the kernel (6.5) tells this user.
pub fn is_cached(file: &File, offset: usize, length: usize) -> Option<bool> {
    /// The same on every processor.
    const SYS_CACHESTAT: libc::c_long = 451;
    let range = [offset as u64, length as u64];
    // The first of these counts the pages that are cached.
    let mut counts = [0u64; 5];
    // SAFETY: the arrays are laid out as the kernel's structures, and outlive the call.
    let status = unsafe { libc::syscall(SYS_CACHESTAT, file.as_raw_fd(), &range, &mut counts, 0) };
    let pages = (offset + length).div_ceil(page_size()) - offset / page_size();
    (status == 0).then_some(counts[0] >= pages as u64)
}
