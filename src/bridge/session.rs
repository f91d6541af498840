//! Portals, and the opening and closing of sessions.

use std::net::SocketAddr;
use std::ptr;
use std::time::Duration;

use jni::jni_mangle;
use jni::objects::{JClass, JLongArray, JString};
use jni::sys::{jlongArray, jstring};

use super::call::Call;
use super::event_loop::Loop;
use crate::error::Result;
use crate::messaging::{
    Failure, Options, PoolId, Portal, PortalId, Reason, Session, SessionId, Transport,
};
use crate::ring::Ring;

/// By `Bridge.TRANSPORT_*`.
const TRANSPORTS: [Transport; 2] = [Transport::Tcp, Transport::Rdma];

/// Reads what `SessionOptions.pack` gives.
fn options_of(call: &mut Call, packed: &JLongArray) -> Result<Options> {
    let packed = call.numbers(packed)?;
    let time = |index: usize| Duration::from_millis(packed[index] as u64);
    Ok(Options {
        keep_alive: Some(time(0)).filter(|time| !time.is_zero()),
        handshake_timeout: time(1),
        close_timeout: time(2),
        credits: packed[3] as u32,
        max_held_bytes: packed[4] as usize,
    })
}

/// Reads numeric addresses, with spaces between them.
fn addresses_of(call: &mut Call, text: &JString) -> Result<Vec<SocketAddr>> {
    Ok(call.text(text)?.split(' ').map(|address| address.parse().expect(address)).collect())
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn portal_bind(
    call: Call,
    _: JClass,
    transport: u32,
    address: JString,
    options: JLongArray,
    max_sessions: u32,
) -> Option<Box<Portal>> {
    call.run(|call| {
        let (address, options) = (addresses_of(call, &address)?[0], options_of(call, &options)?);
        let transport = TRANSPORTS[transport as usize];
        Ok(Some(Box::new(Portal::bind(transport, address, options, max_sessions as usize)?)))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn portal_address(call: Call, _: JClass, portal: &Portal) -> jstring {
    call.run(|call| call.string(&portal.address().to_string()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn portal_listen(
    call: Call,
    _: JClass,
    it: &mut Loop,
    ring: &mut Ring,
    portal: Box<Portal>,
) -> u64 {
    call.run(|_| Ok(it.inner.listen(*portal, ring)?.0.into()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn portal_free(call: Call, _: JClass, portal: Box<Portal>) {
    call.free(portal)
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn portal_close(call: Call, _: JClass, it: &mut Loop, ring: &mut Ring, portal: u32) {
    call.act(|| it.inner.close_portal(PortalId(portal), ring))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn session_connect(
    call: Call,
    _: JClass,
    it: &mut Loop,
    uri: JString,
    options: JLongArray,
    inbox: i32,
) -> u64 {
    call.run(|call| {
        let (uri, options) = (call.text(&uri)?, options_of(call, &options)?);
        Ok(it.inner.connect(&uri, options, u32::try_from(inbox).ok().map(PoolId)).0.into())
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn session_dial(
    call: Call,
    _: JClass,
    it: &mut Loop,
    session: u32,
    transport: u32,
    addresses: JString,
) {
    call.run(|call| {
        let addresses = addresses_of(call, &addresses)?;
        it.inner.dial(SessionId(session), TRANSPORTS[transport as usize], addresses);
        Ok(())
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn session_accept(call: Call, _: JClass, it: &mut Loop, session: u32, inbox: u32) {
    call.act(|| it.inner.accept(SessionId(session), PoolId(inbox)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn session_reject(call: Call, _: JClass, it: &mut Loop, session: u32, reason: JString) {
    call.run(|call| call.text(&reason).map(|reason| it.inner.reject(SessionId(session), &reason)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn session_detach(
    call: Call,
    _: JClass,
    it: &mut Loop,
    ring: &mut Ring,
    session: u32,
) -> Option<Box<Session>> {
    call.run(|_| Ok(it.inner.detach(SessionId(session), ring)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn session_adopt(
    call: Call,
    _: JClass,
    it: &mut Loop,
    ring: &mut Ring,
    session: Box<Session>,
) -> u64 {
    call.run(|_| Ok(it.inner.adopt(session, ring).0.into()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn session_refuse(call: Call, _: JClass, session: Box<Session>, reason: JString) {
    call.run(|call| call.text(&reason).map(|reason| session.refuse(&reason)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn session_peer(call: Call, _: JClass, it: &Loop, session: u32) -> jstring {
    call.run(|call| {
        let peer = it.inner.peer(SessionId(session));
        peer.map_or(Ok(ptr::null_mut()), |peer| call.string(&peer.to_string()))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn session_is_writable(call: Call, _: JClass, it: &mut Loop, session: u32) -> bool {
    call.run(|_| Ok(it.inner.is_writable(SessionId(session))))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn session_close(call: Call, _: JClass, it: &mut Loop, session: u32) {
    call.act(|| it.inner.close(SessionId(session)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn session_abort(
    call: Call,
    _: JClass,
    it: &mut Loop,
    session: u32,
    unreachable: bool,
    cause: JString,
) {
    let reason = if unreachable { Reason::Unreachable } else { Reason::Closed };
    call.run(|call| {
        it.inner.abort(SessionId(session), Failure::new(reason, call.text(&cause)?));
        Ok(())
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn session_forget(call: Call, _: JClass, it: &mut Loop, session: u32) -> jlongArray {
    call.run(|call| {
        let late = it.inner.forget(SessionId(session));
        call.longs(&late.iter().map(|message| message.0.into()).collect::<Vec<_>>())
    })
}
