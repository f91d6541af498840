//! A FUSE file system whose files do what their names say. Every byte that they hold is 7.
//!
//! Reads of `hangs` go unanswered until someone looks up `release`.

use std::ffi::OsStr;
use std::sync::Mutex;
use std::time::{Duration, UNIX_EPOCH};

use fuser::*;

const NAMES: [&str; 4] = ["fails", "short", "hangs", "release"];
const FIRST_FILE: u64 = 2;

#[derive(Default)]
struct FaultyFs {
    hanging: Mutex<Vec<(ReplyData, usize)>>,
}

pub fn serve(directory: &str) {
    fuser::mount(FaultyFs::default(), directory, &Config::default()).unwrap();
}

fn name_of(inode: INodeNo) -> &'static str {
    NAMES[(inode.0 - FIRST_FILE) as usize]
}

fn attributes(ino: INodeNo) -> FileAttr {
    FileAttr {
        ino,
        size: 1 << 30,
        blocks: 0,
        atime: UNIX_EPOCH,
        mtime: UNIX_EPOCH,
        ctime: UNIX_EPOCH,
        crtime: UNIX_EPOCH,
        kind: if ino.0 < FIRST_FILE { FileType::Directory } else { FileType::RegularFile },
        perm: 0o700,
        nlink: 1,
        uid: 0,
        gid: 0,
        rdev: 0,
        blksize: 4096,
        flags: 0,
    }
}

impl Filesystem for FaultyFs {
    fn lookup(&self, _: &Request, _: INodeNo, name: &OsStr, reply: ReplyEntry) {
        if name == "release" {
            for (read, size) in self.hanging.lock().unwrap().drain(..) {
                read.data(&vec![7; size]);
            }
        }
        match NAMES.iter().position(|known| name == *known) {
            Some(index) => reply.entry(
                &Duration::ZERO,
                &attributes(INodeNo(FIRST_FILE + index as u64)),
                Generation(0),
            ),
            None => reply.error(Errno::ENOENT),
        }
    }

    fn getattr(&self, _: &Request, inode: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        reply.attr(&Duration::ZERO, &attributes(inode));
    }

    fn open(&self, _: &Request, inode: INodeNo, _: OpenFlags, _: bool, reply: ReplyOpen) {
        // Past the page cache, an answer reaches the caller as it is. Through it, a read that gets
        // none blocks a thread.
        let cached = name_of(inode) == "hangs";
        reply.opened(
            FileHandle(0),
            if cached { FopenFlags::empty() } else { FopenFlags::FOPEN_DIRECT_IO },
        );
    }

    fn read(
        &self,
        _: &Request,
        inode: INodeNo,
        _: FileHandle,
        _offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        match name_of(inode) {
            "short" => reply.data(&vec![7; size as usize / 2]),
            "hangs" => self.hanging.lock().unwrap().push((reply, size as usize)),
            _ => reply.error(Errno::EIO),
        }
    }
}
