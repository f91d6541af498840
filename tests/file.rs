//! Opening, checking and closing files.

use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use ringbridge::error::Kind;
use ringbridge::file::{Creation, DirectIo, Opening};
use ringbridge::sys::{Direction, Errno, Span};

fn opening(path: &Path) -> Opening {
    Opening {
        path: path.into(),
        name: "data.bin".into(),
        read: true,
        write: true,
        creation: Creation::IfMissing,
        ..Opening::default()
    }
}

fn directory() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

#[test]
fn each_misaligned_quantity_is_named_with_its_value_and_multiple() {
    let directory = directory();
    let opening = Opening { direct: DirectIo::Required, ..opening(&directory.path().join("a")) };
    let file = opening.open().unwrap().hold().unwrap();
    let (memory, block) = (file.alignment().memory, file.alignment().offset);
    let check = |address, length, offset| {
        file.check_alignment(Direction::Read, &[Span { address, length }], offset)
    };

    check(65536, 65536, 65536).unwrap();
    for (error, expected) in [
        (check(65536, 65536, 1000), format!("offset 1000 is not a multiple of {block}")),
        (check(65536, 100, 0), format!("length 100 is not a multiple of {block}")),
        (check(65537, 65536, 0), format!("address 65537 is not a multiple of {memory}")),
    ] {
        let error = error.unwrap_err();
        assert_eq!(error.kind(), &Kind::Alignment);
        assert!(error.message().starts_with(&format!("direct read of data.bin: {expected};")));
    }
}

#[test]
fn a_held_descriptor_outlives_close_and_then_goes() {
    let directory = directory();
    let path = directory.path().join("a");
    let file = opening(&path).open().unwrap();
    let held = file.hold().unwrap();
    let link = format!("/dev/fd/{}", held.as_raw_fd());
    let inode = fs::metadata(&path).unwrap().ino();

    file.close().unwrap();
    file.close().unwrap();
    assert_eq!(file.hold().unwrap_err().message(), "data.bin is closed");
    assert_eq!(fs::metadata(&link).unwrap().ino(), inode);
    drop(held);
    assert!(fs::metadata(&link).map_or(true, |other| other.ino() != inode));
}

#[test]
fn a_pipe_is_refused_without_waiting_for_its_other_end() {
    let directory = directory();
    let path = directory.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    let opening = Opening { write: false, creation: Creation::Never, ..opening(&path) };
    assert_eq!(opening.open().unwrap_err().errno(), Errno::ESPIPE);
}

#[test]
#[cfg(target_os = "linux")]
fn residency_follows_the_page_cache() {
    use ringbridge::sys::fs::{Advice, advise};
    use ringbridge::sys::{Residency, page_size};

    let directory = directory();
    let path = directory.path().join("a");
    fs::write(&path, vec![1; 3 * page_size()]).unwrap();
    let file = fs::File::open(&path).unwrap();
    let residency = Residency::new(&file, 3 * page_size()).unwrap();
    assert!(residency.is_cached(1, 3 * page_size() - 1));
    assert!(!residency.is_cached(1, 3 * page_size()));
    assert!(!residency.is_cached(1 << 40, 1));

    file.sync_all().unwrap();
    advise(&file, Advice::DontNeed, 0, 0).unwrap();
    assert!(!residency.is_cached(0, 1));

    let others: Vec<_> = std::iter::from_fn(|| Residency::new(&file, 0x4000)).take(5000).collect();
    assert_eq!(others.len(), 1023);
    drop(residency);
    assert!(Residency::new(&file, 0x4000).is_some());
}
