//! The native half of ringbridge: io_uring and direct I/O for the JVM.
//!
//! Each module uses only those listed before it.

pub mod sys;

pub mod error;

pub mod memory;

pub mod file;

pub mod ring;

pub mod engine;

pub mod messaging;

pub mod doctor;

mod bridge;
