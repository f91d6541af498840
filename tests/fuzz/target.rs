//! Runs the parser's fuzz target under libFuzzer.

#![no_main]

mod frames;

libfuzzer_sys::fuzz_target!(|data: &[u8]| frames::check(data));
