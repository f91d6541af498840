//! Sessions without a JVM, on both drivers and any transport.

#[path = "fuzz/frames.rs"]
mod frames;
mod node;

use std::collections::HashMap;
use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use node::{BACKENDS, Node, pattern, place, run_until};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringbridge::messaging::frame::{Header, Kind, PREAMBLE, Terms};
use ringbridge::messaging::{Event, Failure, Reason, Transport};

#[test]
fn messages_of_any_size_pass_through_a_pool_of_one_and_the_close_is_clean() {
    let sizes = [0, 1, 2048, 2049, 70_001, 5, 1 << 20, 16 << 20, 300_000, 0];
    for backend in BACKENDS {
        let mut server = Node::new(backend, 16 << 20, 1);
        let mut client = Node::new(backend, 16 << 20, sizes.len());
        let session = client.connect(server.listen(place()));
        let sent: HashMap<u32, usize> =
            sizes.map(|size| (client.request(session, &pattern(size), None).0, size)).into();
        client.inner.close(session);
        run_until([&mut server, &mut client], |nodes| nodes.iter().all(|it| it.closed() == [None]));
        assert_eq!(client.events.len(), sizes.len() + 1);
        for event in &client.events[..sizes.len()] {
            let Event::Response(_, message, length) = *event else { panic!("{event:?}") };
            assert!(client.received(message, length) == pattern(sent[&message.0]));
        }
        assert_eq!(server.inner.available(server.pool), 1);
    }
}

#[test]
fn an_offer_can_be_rejected_or_moved_to_another_loop() {
    for backend in BACKENDS {
        let [mut front, mut worker, mut client] = [(); 3].map(|()| Node::new(backend, 1 << 20, 2));
        front.passive = true;
        let address = front.listen(place());
        for rejects in [true, false] {
            let session = client.connect(address);
            client.request(session, &pattern(1 << 20), None);
            let is_offer = |event: &Event| matches!(event, Event::Offered(..));
            run_until([&mut front, &mut client], |[front, _]| front.events.iter().any(is_offer));
            let Some(Event::Offered(offer, uri)) = front.events.drain(..).find(is_offer) else {
                panic!()
            };
            assert_eq!(&*uri, "any://uri");
            if rejects {
                front.inner.reject(offer, "no\nway");
            } else {
                let moving = front.inner.detach(offer, &mut front.ring).unwrap();
                let moved = worker.inner.adopt(moving, &mut worker.ring);
                worker.inner.accept(moved, worker.pool);
            }
            run_until([&mut front, &mut worker, &mut client], |[.., it]| !it.events.is_empty());
            match std::mem::take(&mut client.events).remove(0) {
                Event::Failed(_, _, why) if rejects => {
                    assert_eq!(why, Failure::new(Reason::Rejected, "no\\nway"));
                }
                Event::Response(_, message, length) if !rejects => {
                    assert!(client.received(message, length) == pattern(1 << 20));
                }
                event => panic!("{event:?}"),
            }
        }
    }
}

#[test]
fn a_deadline_and_a_vanished_server_each_end_a_request() {
    for backend in BACKENDS {
        let [mut server, mut client] = [(); 2].map(|()| Node::new(backend, 8 << 20, 3));
        let session = client.connect(server.listen(place()));
        client.request(session, &[], None);
        run_until([&mut server, &mut client], |[_, client]| client.events.len() == 1);
        client.request(session, &pattern(8 << 20), Some(Duration::from_millis(50)));
        client.request(session, &pattern(8 << 20), None);
        run_until([&mut client], |[client]| client.events.len() == 2);
        drop(server);
        run_until([&mut client], |[client]| client.closed().len() == 1);
        let [_, Event::Failed(_, _, late), Event::Failed(_, _, lost), _] = &client.events[..]
        else {
            panic!("{:?}", client.events)
        };
        assert_eq!([late.reason(), lost.reason()], [Reason::TimedOut, Reason::Lost]);
    }
}

#[test]
fn many_sessions_on_one_loop_are_all_heard() {
    for backend in BACKENDS {
        let [mut server, mut client] = [(); 2].map(|()| Node::new(backend, 8, 80));
        let address = server.listen(place());
        let sessions: Vec<_> = (0..40).map(|_| client.connect(address)).collect();
        for round in 1..=2 {
            sessions.iter().for_each(|&session| _ = client.request(session, b"ping", None));
            run_until([&mut server, &mut client], |[_, client]| client.events.len() == 40 * round);
        }
        assert!(client.events.iter().all(|event| matches!(event, Event::Response(_, _, 4))));
    }
}

/// Frames that are mostly well formed, so that the parser gets far.
fn stream() -> impl Strategy<Value = Vec<u8>> {
    let frame = (0..12u8, 0..3u32, vec(any::<u8>(), 0..700), 0..50).prop_map(
        |(kind, number, mut body, oddity)| {
            let kind = if kind < 4 && oddity > 8 { 4 } else { kind };
            body.truncate(if kind >= 8 && oddity > 1 { 0 } else { body.len() >> (oddity % 8) });
            let length = if oddity == 0 { u32::MAX >> number } else { body.len() as u32 };
            [&length.to_le_bytes()[..], &number.to_le_bytes()[..3], &[kind], &body].concat()
        },
    );
    (vec(frame, 0..20), 0..20usize).prop_map(|(frames, cut)| {
        let bytes = frames.concat();
        bytes[..bytes.len().saturating_sub(cut)].to_vec()
    })
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn the_parser_agrees_with_a_plain_reading(choices: [u8; 8], noise: Vec<u8>, stream in stream()) {
        frames::check(&[&choices[..], &PREAMBLE, &stream].concat());
        frames::check(&noise);
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_stream_ends_in_one_event_and_gives_every_message_back(stream in stream(), portable: bool) {
        let mut server = Node::new(BACKENDS[usize::from(portable)], 650, 2);
        let address = server.listen((Transport::Tcp, "127.0.0.1:0".parse().unwrap()));
        let mut socket = TcpStream::connect(address).unwrap();
        let hello = Header { kind: Kind::Hello, number: 0, length: 12 }.encode();
        socket.write_all(&[&PREAMBLE[..], &hello, &Terms::default().encode()].concat()).unwrap();
        server.passive = true;
        run_until([&mut server], |[server]| server.events.len() == 1);
        let Some(Event::Offered(session, _)) = server.events.pop() else { panic!() };
        server.inner.accept(session, server.pool);
        server.passive = false;
        socket.write_all(&stream).unwrap();
        socket.shutdown(std::net::Shutdown::Write).unwrap();
        run_until([&mut server], |[server]| server.closed().len() == 1);
        server.turn(Duration::ZERO);
        prop_assert!(matches!(server.events.last(), Some(Event::Closed(..))));
        prop_assert_eq!(server.inner.available(server.pool), 2);
    }
}
