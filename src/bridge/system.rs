//! What needs no handle: the version, error numbers, the doctor, the stack and the JDK's insides.

use jni::objects::{JByteArray, JByteBuffer, JClass, JString};
use jni::sys::{jobject, jstring};
use jni::{jni_mangle, jni_sig, jni_str};

use super::call::Call;
use super::ring::backend_of;
use crate::doctor::{self, Finding};
use crate::sys::Errno;

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn version(call: Call, _: JClass) -> jstring {
    call.run(|call| call.string(env!("CARGO_PKG_VERSION")))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn is_deep_in_stack(call: Call, _: JClass) -> bool {
    call.run(|_| Ok(crate::sys::is_deep_in_stack()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn errno_named(call: Call, _: JClass, name: JString) -> i64 {
    call.run(|call| {
        Ok(Errno::named(&call.text(&name)?).expect("Java asks for known names").0.into())
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn errno_name(call: Call, _: JClass, code: i32) -> jstring {
    call.run(|call| call.string(&Errno(code).name()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn errno_description(call: Call, _: JClass, code: i32) -> jstring {
    call.run(|call| call.string(&Errno(code).to_string()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn examine(call: Call, _: JClass, backend: i32, path: JByteArray) -> jstring {
    call.run(|call| {
        let line = |Finding { topic, good, text }| {
            format!("{:4} {topic:11} {text}\n", if good { "ok" } else { "OFF" })
        };
        let findings = doctor::examine(backend_of(backend), &call.path(&path)?);
        call.string(&findings.into_iter().map(line).collect::<String>())
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn buffer_address(call: Call, _: JClass, buffer: JByteBuffer) -> usize {
    call.run(|call| call.jvm(|env| Ok(env.get_direct_buffer_address(&buffer)? as usize)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn trusted_lookup(call: Call, _: JClass) -> jobject {
    call.run(|call| {
        call.jvm(|env| {
            let class = env.find_class(jni_str!("java/lang/invoke/MethodHandles$Lookup"))?;
            let signature = jni_sig!("Ljava/lang/invoke/MethodHandles$Lookup;");
            Ok(env.get_static_field(class, jni_str!("IMPL_LOOKUP"), signature)?.l()?.into_raw())
        })
    })
}
