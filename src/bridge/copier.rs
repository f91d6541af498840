//! Copies between scratch memory and the buffers that only the JVM can touch.

use jni::objects::JObject;
use jni::{Env, jni_sig, jni_str};

use super::call::Call;
use crate::engine::{Copier, Memory, Part};
use crate::sys::{Direction, Errno};

pub(super) struct JvmCopier<'a, 'local> {
    pub call: &'a mut Call<'local>,
    /// A job's `byte[]`, or an array of those by [`Part::place`].
    pub arrays: &'a JObject<'local>,
    /// Whether `arrays` is an array of such objects in turn, by the job's id.
    pub by_id: bool,
}

impl Copier for JvmCopier<'_, '_> {
    #[inline]
    fn copy(
        &mut self,
        id: usize,
        part: Part,
        scratch: usize,
        direction: Direction,
    ) -> Result<(), Errno> {
        if part.memory == Memory::Mapped {
            return self.copy_mapped(part, scratch, direction);
        }
        // These are raw calls, as setting up an `Env` would cost more than a small copy.
        let env = self.call.raw();
        // SAFETY: `env` is this thread's. Java passes arrays of the shape above, with each part
        // inside its array, and the scratch memory has room for the part.
        unsafe {
            let jni = &(**env).v1_2;
            let (mut array, mut locals) = (self.arrays.as_raw(), [None; 2]);
            let path = [self.by_id.then_some(id as i32), part.place.map(i32::from)];
            for (local, index) in locals.iter_mut().zip(path) {
                *local = index.map(|index| (jni.GetObjectArrayElement)(env, array, index));
                array = local.unwrap_or(array);
            }
            let (start, length, bytes) = (part.start as i32, part.length as i32, scratch as *mut _);
            match direction {
                Direction::Read => (jni.SetByteArrayRegion)(env, array, start, length, bytes),
                Direction::Write => (jni.GetByteArrayRegion)(env, array, start, length, bytes),
            }
            locals.into_iter().flatten().for_each(|local| (jni.DeleteLocalRef)(env, local));
        }
        Ok(())
    }
}

impl JvmCopier<'_, '_> {
    /// Has Java copy, which survives a mapping whose file has shrunk. Native code would crash.
    #[cold]
    fn copy_mapped(
        &mut self,
        part: Part,
        scratch: usize,
        direction: Direction,
    ) -> Result<(), Errno> {
        let (from, to) = match direction {
            Direction::Read => (scratch, part.start),
            Direction::Write => (part.start, scratch),
        };
        let copy = |env: &mut Env| {
            // SAFETY: both ranges are mapped, and neither view outlives this frame.
            let (from, to) = unsafe {
                let mut view = |at| env.new_direct_byte_buffer(at as *mut u8, part.length);
                (view(from)?, view(to)?)
            };
            let signature = jni_sig!("(Ljava/nio/ByteBuffer;)Ljava/nio/ByteBuffer;");
            env.call_method(&to, jni_str!("put"), signature, &[(&from).into()]).map(drop)
        };
        let copied = self
            .call
            .jvm(|env| env.with_local_frame(4, copy).inspect_err(|_| env.exception_clear()));
        // That is what the kernel would have said.
        copied.map_err(|_| Errno::EFAULT)
    }
}
