//! The wrapper around every native method, which turns errors and panics into exceptions.

use std::any::Any;
use std::ffi::OsString;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStringExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use jni::objects::{JByteArray, JLongArray, JObject, JString, JThrowable};
use jni::sys::{jlongArray, jstring};
use jni::{Env, EnvUnowned, Outcome, jni_sig, jni_str};

use crate::error::{Error, Kind, Result};

/// A native method's first parameter, the `JNIEnv`.
#[repr(transparent)]
pub struct Call<'local>(EnvUnowned<'local>);

impl<'local> Call<'local> {
    /// Runs a method's body. If it fails or panics, the Java caller gets an exception.
    ///
    /// It sets up no `Env`, which would cost several times as much as the native call itself.
    #[inline(always)]
    pub fn run<T: Default>(mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> T {
        // The ABI leaves the upper half of the register that returns an int undefined, and Rust
        // does leave other bits there. HotSpot's C2 takes them for zeros when it indexes an array.
        const { assert!(size_of::<T>() != 4, "return a long, never an int") };
        match catch_unwind(AssertUnwindSafe(|| body(&mut self))) {
            Ok(Ok(value)) => return value,
            Ok(Err(error)) => self.throw_error(&error),
            Err(panic) => self.throw_panic(&*panic),
        }
        T::default()
    }

    /// Runs a body that gives nothing and cannot fail.
    #[inline(always)]
    pub fn act(self, body: impl FnOnce()) {
        self.run(|_| {
            body();
            Ok(())
        })
    }

    /// The body of a method that frees a handle.
    pub fn free<T>(self, handle: Box<T>) {
        self.act(|| drop(handle))
    }

    /// Calls into the JVM.
    pub fn jvm<T>(
        &mut self,
        calls: impl FnOnce(&mut Env<'local>) -> jni::errors::Result<T>,
    ) -> Result<T> {
        match self.0.with_env_no_catch(calls).into_outcome() {
            Outcome::Ok(value) => Ok(value),
            Outcome::Err(error) => {
                Err(Error::new(Kind::State, format_args!("a JNI call failed: {error}")))
            }
            Outcome::Panic(panic) => std::panic::resume_unwind(panic),
        }
    }

    pub fn raw(&self) -> *mut jni::sys::JNIEnv {
        self.0.as_raw()
    }

    pub fn text(&mut self, string: &JString) -> Result<String> {
        self.jvm(|env| string.try_to_string(env))
    }

    pub fn string(&mut self, text: &str) -> Result<jstring> {
        self.jvm(|env| Ok(env.new_string(text)?.into_raw()))
    }

    pub fn longs(&mut self, numbers: &[i64]) -> Result<jlongArray> {
        self.jvm(|env| {
            let array = env.new_long_array(numbers.len())?;
            array.set_region(env, 0, numbers).map(|()| array.into_raw())
        })
    }

    /// A `ByteBuffer` over native memory.
    ///
    /// # Safety
    ///
    /// The memory must stay mapped for as long as Java uses the buffer.
    pub unsafe fn view(&mut self, address: usize, length: usize) -> Result<jni::sys::jobject> {
        self.jvm(|env| {
            // SAFETY: the caller's duty.
            Ok(unsafe { env.new_direct_byte_buffer(address as *mut u8, length) }?.into_raw())
        })
    }

    pub fn numbers(&mut self, array: &JLongArray) -> Result<Vec<i64>> {
        self.jvm(|env| {
            let mut numbers = vec![0; array.len(env)?];
            array.get_region(env, 0, &mut numbers).map(|()| numbers)
        })
    }

    pub fn path(&mut self, bytes: &JByteArray) -> Result<PathBuf> {
        self.jvm(|env| Ok(OsString::from_vec(env.convert_byte_array(bytes)?).into()))
    }

    /// The number in a `FileDescriptor`, which is negative once that has begun to close.
    pub fn descriptor(&mut self, descriptor: &JObject) -> Result<RawFd> {
        self.jvm(|env| env.get_field(descriptor, jni_str!("fd"), jni_sig!("I"))?.i())
    }

    #[cold]
    fn throw_error(&mut self, error: &Error) {
        let (kind, errno, file) = match error.kind() {
            Kind::Argument => ("argument", 0, None),
            Kind::Alignment => ("alignment", 0, None),
            Kind::State => ("state", 0, None),
            Kind::NotReadable => ("not readable", 0, None),
            Kind::NotWritable => ("not writable", 0, None),
            Kind::OutOfMemory => ("out of memory", 0, None),
            Kind::NoDirectIo { file } => ("no direct I/O", 0, Some(file.as_str())),
            Kind::Os { errno, file } => ("os", errno.0, file.as_deref()),
        };
        self.throw(kind, errno, file, error.message());
    }

    #[cold]
    fn throw_panic(&mut self, panic: &(dyn Any + Send)) {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(panic.downcast_ref::<&str>().copied());
        self.throw("panic", 0, None, message.unwrap_or("no message"));
    }

    fn throw(&mut self, kind: &str, errno: i32, file: Option<&str>, message: &str) {
        // If a step fails, the JVM has raised an exception of its own, such as OutOfMemoryError.
        let _ = self.0.with_env(|env| -> jni::errors::Result<()> {
            if env.exception_check() {
                return Ok(());
            }
            let (kind, message) = (env.new_string(kind)?, env.new_string(message)?);
            let file = file.map_or(Ok(JString::default()), |file| env.new_string(file))?;
            let failures = env.find_class(jni_str!("dev/ringbridge/internal/Failures"))?;
            let failure = env.call_static_method(
                failures,
                jni_str!("create"),
                jni_sig!(
                    "(Ljava/lang/String;ILjava/lang/String;Ljava/lang/String;)Ljava/lang/Throwable;"
                ),
                &[(&kind).into(), errno.into(), (&file).into(), (&message).into()],
            )?;
            let failure = env.cast_local::<JThrowable>(failure.l()?)?;
            env.throw(failure)
        });
    }
}
