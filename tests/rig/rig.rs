//! Real faults for the JUnit tests to meet.
//!
//! `rig faulty-fs DIRECTORY` serves misbehaving files until the directory is unmounted.
//! `rig block CALL,... COMMAND...` runs a command with those system calls blocked.

#[cfg(target_os = "linux")]
mod faulty_fs;
#[cfg(target_os = "linux")]
mod seccomp;

fn main() {
    match std::env::args().skip(1).collect::<Vec<_>>().as_slice() {
        #[cfg(target_os = "linux")]
        [verb, directory] if verb == "faulty-fs" => faulty_fs::serve(directory),
        #[cfg(target_os = "linux")]
        [verb, calls, command @ ..] if verb == "block" => seccomp::run_blocking(calls, command),
        arguments => panic!("cannot do {arguments:?} on this system"),
    }
}
