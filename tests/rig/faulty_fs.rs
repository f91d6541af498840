//! A FUSE file system whose files do what their names say. Every byte that they hold is 7.
//!
//! Reads of `hangs`, and reads, writes and syncs of `holds`, go unanswered until someone looks up
//! `release`. The size of `hanging` is the bytes that they ask for, with one for each sync.

use std::ffi::OsStr;
use std::sync::Mutex;
use std::time::{Duration, UNIX_EPOCH};

use fuser::*;

const NAMES: [&str; 6] = ["fails", "short", "hangs", "holds", "hanging", "release"];
const FIRST_FILE: u64 = 2;

type Answer = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct FaultyFs {
    hanging: Mutex<Vec<(usize, Answer)>>,
}

pub fn serve(directory: &str) {
    fuser::mount(FaultyFs::default(), directory, &Config::default()).unwrap();
}

fn name_of(inode: INodeNo) -> &'static str {
    NAMES[(inode.0 - FIRST_FILE) as usize]
}

impl FaultyFs {
    fn hang(&self, bytes: usize, answer: impl FnOnce() + Send + 'static) {
        self.hanging.lock().unwrap().push((bytes, Box::new(answer)));
    }

    fn attributes(&self, ino: INodeNo) -> FileAttr {
        let is_root = ino.0 < FIRST_FILE;
        let hanging: usize = self.hanging.lock().unwrap().iter().map(|request| request.0).sum();
        FileAttr {
            ino,
            size: if !is_root && name_of(ino) == "hanging" { hanging as u64 } else { 1 << 30 },
            blocks: 0,
            atime: UNIX_EPOCH,
            mtime: UNIX_EPOCH,
            ctime: UNIX_EPOCH,
            crtime: UNIX_EPOCH,
            kind: if is_root { FileType::Directory } else { FileType::RegularFile },
            perm: 0o700,
            nlink: 1,
            uid: 0,
            gid: 0,
            rdev: 0,
            blksize: 4096,
            flags: 0,
        }
    }
}

impl Filesystem for FaultyFs {
    fn lookup(&self, _: &Request, _: INodeNo, name: &OsStr, reply: ReplyEntry) {
        if name == "release" {
            self.hanging.lock().unwrap().drain(..).for_each(|(_, answer)| answer());
        }
        match NAMES.iter().position(|known| name == *known) {
            Some(index) => reply.entry(
                &Duration::ZERO,
                &self.attributes(INodeNo(FIRST_FILE + index as u64)),
                Generation(0),
            ),
            None => reply.error(Errno::ENOENT),
        }
    }

    fn getattr(&self, _: &Request, inode: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        reply.attr(&Duration::ZERO, &self.attributes(inode));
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
            "hangs" | "holds" => {
                self.hang(size as usize, move || reply.data(&vec![7; size as usize]))
            }
            _ => reply.error(Errno::EIO),
        }
    }

    fn write(
        &self,
        _: &Request,
        _: INodeNo,
        _: FileHandle,
        _offset: u64,
        data: &[u8],
        _: WriteFlags,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        let count = data.len();
        self.hang(count, move || reply.written(count as u32));
    }

    fn fsync(&self, _: &Request, _: INodeNo, _: FileHandle, _data_only: bool, reply: ReplyEmpty) {
        self.hang(1, move || reply.ok());
    }
}
