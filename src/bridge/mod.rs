//! The native methods of `dev.ringbridge.internal.Bridge`: convert, call, convert back.
//!
//! Java knows a native object by its address, as a `long`. A method returns one as a `Box`, borrows
//! it as a reference, and frees it by taking the `Box` again. So these functions are sound only if
//! Java keeps the rules that `Bridge` states: a handle is live for the whole call, it is freed
//! once, and one thread at a time uses a ring or an event loop.

#![expect(clippy::redundant_allocation, reason = "a boxed Arc can be borrowed by its address")]

mod budget;
mod call;
mod channel;
mod chunk;
mod copier;
mod engine;
mod event_loop;
mod file;
mod message;
mod pool;
mod prepare;
mod ranges;
mod remote;
mod ring;
mod session;
mod system;

const _: () = assert!(size_of::<usize>() == size_of::<jni::sys::jlong>(), "a handle is a long");
