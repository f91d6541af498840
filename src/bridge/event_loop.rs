//! An event loop's life and turns, and the form in which its events cross.

use jni::jni_mangle;
use jni::objects::JClass;
use jni::sys::jstring;

use super::budget::shared_budget;
use super::call::Call;
use crate::messaging::{Event, EventLoop, Failure};
use crate::ring::Ring;

/// Java's buffer has two words for each of so many.
const BATCH_EVENTS: usize = 1024;

/// A loop, and the texts of the events that Java is working through.
pub struct Loop {
    pub(super) inner: EventLoop,
    texts: Texts,
}

#[derive(Default)]
struct Texts(Vec<String>);

impl Texts {
    /// The first word has a `Bridge.EVENT_*`, a reason in its second byte, and a session or portal
    /// in its high half. The second has a message or portal, below a length or the number of a text.
    #[inline]
    fn encode(&mut self, event: Event) -> [i64; 2] {
        let (kind, subject, object, (reason, detail)) = match event {
            Event::Request(session, message, length) => (0, session.0, message.0, (0, length)),
            Event::Response(session, message, length) => (1, session.0, message.0, (0, length)),
            Event::OneWay(session, message, length) => (2, session.0, message.0, (0, length)),
            Event::Failed(session, message, why) => (3, session.0, message.0, self.keep(&why)),
            Event::Cancelled(session, message) => (4, session.0, message.0, (0, 0)),
            Event::Writable(session) => (5, session.0, 0, (0, 0)),
            Event::Arrived(session, portal) => (6, session.0, portal.0, (0, 0)),
            Event::Offered(session, uri) => (7, session.0, 0, (0, self.keep_text(&uri))),
            Event::Established(session) => (8, session.0, 0, (0, 0)),
            Event::Closed(session, None) => (9, session.0, 0, (0, 0)),
            Event::Closed(session, Some(why)) => (10, session.0, 0, self.keep(&why)),
            Event::PortalFailed(portal, why) => (11, portal.0, 0, self.keep(&why)),
            Event::PortalClosed(portal) => (12, portal.0, 0, (0, 0)),
            Event::Warning(text) => (13, 0, 0, (0, self.keep_text(&text))),
        };
        let join = |low: u32, high: u32| i64::from(low) | i64::from(high) << 32;
        [join(kind | reason << 8, subject), join(object, detail)]
    }

    fn keep(&mut self, failure: &Failure) -> (u32, u32) {
        (failure.reason() as u32, self.keep_text(failure.message()))
    }

    #[cold]
    fn keep_text(&mut self, text: &str) -> u32 {
        self.0.push(text.into());
        self.0.len() as u32 - 1
    }
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn loop_open(call: Call, _: JClass, budget: usize) -> Option<Box<Loop>> {
    call.run(|_| {
        let inner = EventLoop::new(shared_budget(budget));
        Ok(Some(Box::new(Loop { inner, texts: Texts::default() })))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn loop_flush(call: Call, _: JClass, it: &mut Loop, ring: &mut Ring) -> i64 {
    call.run(|_| {
        let sleep = it.inner.flush(ring);
        Ok(sleep.map_or(-1, |sleep| sleep.as_nanos().try_into().unwrap_or(i64::MAX)))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn loop_receive(
    call: Call,
    _: JClass,
    it: &mut Loop,
    ring: &mut Ring,
    batch: *mut [i64; 2],
) -> usize {
    call.run(|_| {
        let Loop { inner, texts } = it;
        if inner.events() < BATCH_EVENTS {
            inner.receive(ring);
        }
        texts.0.clear();
        let count = inner.events().min(BATCH_EVENTS);
        for (number, event) in inner.take_events(count).enumerate() {
            // SAFETY: Java passes a buffer of its own with room for a whole batch.
            unsafe { batch.add(number).write_unaligned(texts.encode(event)) };
        }
        Ok(count)
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn loop_stop_polling(call: Call, _: JClass, it: &mut Loop, ring: &mut Ring) {
    call.act(|| it.inner.stop_polling(ring))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn loop_text(call: Call, _: JClass, it: &Loop, number: u32) -> jstring {
    call.run(|call| call.string(&it.texts.0[number as usize]))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn loop_free(call: Call, _: JClass, it: Box<Loop>) {
    call.free(it)
}
