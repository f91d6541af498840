//! A report on what this machine offers ringbridge, with a cure for each thing that is off.

use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::{fs, process};

use crate::error::{Error, Kind, Result};
use crate::file::{Creation, DirectIo, Opening};
use crate::messaging::rdma_devices;
use crate::ring::{Backend, Config, Feature, Owner, Ring};
use crate::sys;
use crate::sys::fs::FileSystem;

/// Below this, a few deep rings use up the limit on kernels that charge them to it.
const AMPLE_LOCKED_BYTES: u64 = 1 << 20;

/// One line of the report.
#[derive(Debug)]
pub struct Finding {
    /// What was looked at.
    pub topic: &'static str,
    /// Whether it is as it should be.
    pub good: bool,
    /// What was found and, if it is off, the cure.
    pub text: String,
}

fn finding(topic: &'static str, good: bool, text: impl ToString) -> Finding {
    Finding { topic, good, text: text.to_string() }
}

/// Examines the driver that `backend` leads to, and the file or directory at `path`.
pub fn examine(backend: Option<Backend>, path: &Path) -> Vec<Finding> {
    let mut findings = examine_ring(backend);
    findings.push(examine_locked_memory());
    findings.push(examine_rdma());
    let unexamined = |error| {
        vec![finding(
            "direct I/O",
            false,
            format!("{error}; name a readable file or a writable directory"),
        )]
    };
    findings.extend(examine_path(path).unwrap_or_else(unexamined));
    findings
}

fn examine_ring(backend: Option<Backend>) -> Vec<Finding> {
    let ring = match Ring::open(&Config { depth: 8, max_workers: 1, backend, owner: Owner::Any }) {
        Ok(ring) => ring,
        Err(error) => return vec![finding("backend", false, format!("none, because {error}"))],
    };
    let chosen = match (ring.backend(), ring.fallback_cause()) {
        (Backend::IoUring, _) => finding("backend", true, "io_uring, which the kernel allows"),
        (_, Some(cause)) => finding("backend", false, format!("portable, because {cause}")),
        (_, None) => finding("backend", true, "portable, because ringbridge.backend asks for it"),
    };
    let feature = |Feature { name, since, present }| {
        let text = if present { name } else { &format!("no {name}; Linux {since} adds it") };
        finding("kernel", present, text)
    };
    [chosen].into_iter().chain(ring.features().into_iter().map(feature)).collect()
}

/// Few machines need it, so its absence is not held against them.
fn examine_rdma() -> Finding {
    match rdma_devices() {
        Ok(names) => finding("rdma", true, names.join(", ")),
        Err(error) => finding("rdma", true, format!("none, because {error}")),
    }
}

fn examine_locked_memory() -> Finding {
    match sys::locked_memory_limit() {
        None => finding("memlock", true, "unlimited"),
        Some(bytes) if bytes >= AMPLE_LOCKED_BYTES => {
            finding("memlock", true, format!("{} KiB", bytes >> 10))
        }
        Some(bytes) => {
            let cure = "rings past it use the portable driver; raise it with ulimit -l 8192";
            finding("memlock", false, format!("{} KiB; {cure}", bytes >> 10))
        }
    }
}

fn examine_path(path: &Path) -> Result<Vec<Finding>> {
    let name = format!("{path:?}");
    let metadata = fs::metadata(path).map_err(|error| Error::file(error.into(), &name))?;
    let mut opening = Opening { path: path.into(), name, read: true, ..Opening::default() };
    if metadata.is_dir() {
        // Only a file can tell what its file system does.
        opening.path.push(format!(".ringbridge-doctor-{}", process::id()));
        opening =
            Opening { write: true, creation: Creation::New, delete_on_close: true, ..opening };
    }
    opening.direct = DirectIo::Required;
    let file = match opening.open() {
        Ok(file) => file.hold()?,
        Err(error) if matches!(error.kind(), Kind::NoDirectIo { .. }) => {
            return Ok(vec![finding("direct I/O", false, error)]);
        }
        Err(error) if metadata.is_dir() => {
            let reason = format!("cannot create a file there to try: {}", error.message());
            return Err(Error::file_because(error.errno(), &opening.name, reason));
        }
        Err(error) => return Err(error),
    };
    let in_memory =
        fs::File::open(path).is_ok_and(|file| sys::fs::file_system(&file) == FileSystem::Memory);
    let caveat = if in_memory && !metadata.file_type().is_block_device() {
        ", but tmpfs is memory, so it bypasses nothing"
    } else {
        ""
    };
    let alignment = file.alignment();
    let source = if alignment.reported {
        "as the kernel reports"
    } else {
        "assumed, since the kernel or the file system does not say"
    };
    let (memory, offset) = (alignment.memory, alignment.offset);
    Ok(vec![
        finding("direct I/O", true, format!("supported for {}{caveat}", opening.name)),
        finding(
            "alignment",
            true,
            format!("addresses {memory}, offsets and lengths {offset}, {source}"),
        ),
    ])
}
