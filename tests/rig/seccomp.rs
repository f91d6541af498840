//! Blocks system calls with `EPERM`, as Docker's default profile blocks io_uring.

use std::os::unix::process::CommandExt;
use std::process::Command;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

pub fn run_blocking(calls: &str, command: &[String]) {
    let number = |call| match call {
        "io_uring_setup" => libc::SYS_io_uring_setup,
        "io_uring_enter" => libc::SYS_io_uring_enter,
        "io_uring_register" => libc::SYS_io_uring_register,
        "io_setup" => libc::SYS_io_setup,
        "io_getevents" => libc::SYS_io_getevents,
        _ => panic!("cannot block {call}"),
    };
    let rules = calls.split(',').map(|call| (number(call), Vec::new())).collect();
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let processor = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, processor).unwrap();
    seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
    panic!("cannot run {command:?}: {}", Command::new(&command[0]).args(&command[1..]).exec());
}
