//! What RDMA costs, and what a peer that breaks its rules can reach. It needs a device.

#![cfg(rdma)]

mod node;

use std::io::Write;
use std::net::SocketAddr;
use std::time::Duration;

use node::{Node, pattern, place, run_until};
use ringbridge::messaging::frame::{Header, Kind, PREAMBLE, Terms};
use ringbridge::messaging::{Counts, Event, Transport};
use ringbridge::sys::verbs::{Done, Endpoint, Local, News, QueuePair, Registration, Remote, Work};
use ringbridge::sys::{Mapping, Span};

const SIZE: usize = 64 << 10;
const PACKET: usize = 8192;

fn is_skipped() -> bool {
    let skipped = place().0 != Transport::Rdma;
    if skipped {
        // Straight to the descriptor, which the test harness does not capture.
        let _ = writeln!(
            std::io::stderr(),
            "SKIPPED: it needs rdma:// in RINGBRIDGE_TEST_URI, as guestTest has"
        );
    }
    skipped
}

/// Echoes `rounds` times `depth` messages, and gives what both ends did for each one, each way.
fn cost(size: usize, depth: usize, rounds: usize) -> [f64; 5] {
    let [mut server, mut client] = [(); 2].map(|()| Node::new(None, size, depth));
    let session = client.connect(server.listen(place()));
    for round in 0..=rounds {
        (0..depth).for_each(|_| _ = client.request(session, &pattern(size), None));
        run_until([&mut server, &mut client], |[_, client]| client.events.len() == depth);
        for event in std::mem::take(&mut client.events) {
            let Event::Response(_, message, length) = event else { panic!("{event:?}") };
            assert!(client.received(message, length) == pattern(size));
            client.inner.release(message, "");
        }
        if round == 0 {
            Counts::take();
        }
    }
    let Counts { send_posts, receive_posts, completions, copied_bytes, written_bytes } =
        Counts::take();
    let each = [send_posts, receive_posts, completions, copied_bytes, written_bytes]
        .map(|count| count as f64 / (2 * depth * rounds) as f64);
    let _ = writeln!(
        std::io::stderr(),
        "{size} B, {depth} in flight: send posts, receive posts, completions, bytes copied, bytes written: {each:.3?}"
    );
    each
}

#[test]
fn small_messages_share_posts_and_large_ones_are_not_copied() {
    if is_skipped() {
        return;
    }
    let [send_posts, receive_posts, ..] = cost(64, 64, 20);
    assert!(send_posts + receive_posts <= 1.0 / 8.0);
    cost(64, 1, 20);
    cost(4096, 64, 4);
    for size in [16 << 10, 1 << 20] {
        let [.., copied, written] = cost(size, 4, 2);
        // Each end copies the frame's header.
        assert_eq!([copied, written], [16.0, size as f64]);
    }
}

/// A client that speaks `docs/rdma.md` by hand.
struct RawClient {
    queue_pair: QueuePair,
    registration: Registration,
    memory: Mapping,
    /// The packets that have come, and whether the queue pair has failed.
    packets: Vec<Vec<u8>>,
    failed: bool,
}

impl RawClient {
    const RECEIVES: usize = 16;

    /// Connects, is accepted, and offers a request of `SIZE` bytes.
    fn with_window(server: &mut Node, address: SocketAddr) -> (RawClient, Remote) {
        let mut await_news = |endpoint: &mut Endpoint| loop {
            server.turn(Duration::from_millis(1));
            if let Some(news) = endpoint.news().unwrap() {
                break news;
            }
        };
        let mut endpoint = Endpoint::new().unwrap();
        endpoint.resolve_address(address).unwrap();
        assert!(matches!(await_news(&mut endpoint), News::AddressResolved));
        let memory = Mapping::new(1 << 20).unwrap();
        let registration =
            Registration::new(endpoint.domain().unwrap(), memory.range(), false).unwrap();
        let queue_pair = QueuePair::new(endpoint, 8, Self::RECEIVES as u32).unwrap();
        let mut it =
            RawClient { queue_pair, registration, memory, packets: Vec::new(), failed: false };
        let buffers: Vec<_> =
            (0..Self::RECEIVES).map(|id| (id as u64, it.local(id, PACKET))).collect();
        // SAFETY: the memory outlives the queue pair.
        unsafe { it.queue_pair.post_receives(buffers.into_iter()) }.unwrap();
        it.queue_pair.endpoint().resolve_route().unwrap();
        assert!(matches!(await_news(it.queue_pair.endpoint()), News::RouteResolved));
        it.queue_pair.endpoint().connect(false).unwrap();
        assert!(matches!(await_news(it.queue_pair.endpoint()), News::Established));

        let hello = Header { kind: Kind::Hello, number: 0, length: 12 }.encode();
        it.send(
            server,
            &[&[1, 0, 0, 0, 0, 0, 0, 0], &PREAMBLE[..], &hello, &Terms::default().encode()]
                .concat(),
            None,
        );
        it.until(server, |it| {
            it.packets.iter().map(|packet| packet.len() - 8).sum::<usize>() == 28
        });
        let request = Header { kind: Kind::Request, number: 0, length: SIZE as u32 }.encode();
        it.send(
            server,
            &[&[1, 0, 0, 0], &(SIZE as u32).to_le_bytes()[..], &request].concat(),
            None,
        );
        it.until(server, |it| it.packets.last().unwrap()[0] == 3);
        let packet = it.packets.last().unwrap();
        let key = u32::from_le_bytes(packet[4..8].try_into().unwrap());
        let window = Remote { address: u64::from_le_bytes(packet[8..].try_into().unwrap()), key };
        (it, window)
    }

    fn local(&self, buffer: usize, length: usize) -> Local {
        Local::new(Span { address: self.address(buffer) as usize, length }, &self.registration)
    }

    fn address(&self, buffer: usize) -> *mut u8 {
        (self.memory.range().start + buffer * PACKET) as *mut u8
    }

    fn send(&mut self, server: &mut Node, packet: &[u8], closes: Option<u32>) {
        self.post(server, packet, |local| Work::Send(local, closes));
    }

    fn write(&mut self, server: &mut Node, bytes: &[u8], to: Remote) {
        self.post(server, bytes, |local| Work::Write(local, to));
    }

    fn close_window(&mut self, server: &mut Node, window: Remote) {
        self.send(server, &[5, 0, 0, 0, 0, 0, 0, 0], Some(window.key));
    }

    fn post(&mut self, server: &mut Node, bytes: &[u8], work: impl Fn(Local) -> Work) {
        // SAFETY: the memory has room, outlives the queue pair, and no earlier post is using it.
        unsafe {
            self.address(Self::RECEIVES).copy_from(bytes.as_ptr(), bytes.len());
            self.queue_pair.post(&[work(self.local(Self::RECEIVES, bytes.len()))], 1).unwrap();
        }
        self.until(server, |it| it.queue_pair.is_idle());
    }

    fn until(&mut self, server: &mut Node, done: impl Fn(&RawClient) -> bool) {
        for _ in 0..60_000 {
            while let Some(completion) = self.queue_pair.poll().unwrap() {
                self.failed |= matches!(completion.done, Done::Failed(_));
                if let Done::Received(length, _) = completion.done {
                    // SAFETY: the device is done with the buffer.
                    let packet = unsafe {
                        std::slice::from_raw_parts(self.address(completion.id as usize), length)
                    };
                    self.packets.push(packet.to_vec());
                }
            }
            if done(self) {
                return;
            }
            server.turn(Duration::from_millis(1));
        }
        panic!("it never happened: {:?}", server.events);
    }
}

#[test]
fn a_window_is_written_whole_and_once_and_closes_before_its_message_is_delivered() {
    if is_skipped() {
        return;
    }
    for misdeed in ["too short", "again and again", "afterwards"] {
        let mut server = Node::new(None, SIZE, 2);
        let address = server.listen(place());
        let (mut client, window) = RawClient::with_window(&mut server, address);
        server.passive = true;
        let mut expected = vec![0; 2 * SIZE];
        match misdeed {
            "too short" => client.write(&mut server, &[1; SIZE - 1], window),
            "again and again" => {
                client.close_window(&mut server, window);
                client.send(
                    &mut server,
                    &[[1, 0, 0, 0], (SIZE as u32).to_le_bytes()].concat(),
                    None,
                );
                client.until(&mut server, |it| it.packets.last().unwrap()[0] == 4);
            }
            _ => {
                client.write(&mut server, &pattern(SIZE), window);
                client.close_window(&mut server, window);
                run_until([&mut server], |[server]| {
                    matches!(server.events[..], [Event::Request(..)])
                });
                assert!(!client.failed);
                client.write(&mut server, &[1; SIZE], window);
                assert!(client.failed);
                expected[..SIZE].copy_from_slice(&pattern(SIZE));
            }
        }
        if misdeed != "too short" {
            drop(client);
        }
        run_until([&mut server], |[server]| server.closed().len() == 1);
        assert!(server.closed()[0].is_some());
        // SAFETY: the pool has two messages end to end, which no session has any more.
        let pool = unsafe { std::slice::from_raw_parts(window.address as *const u8, 2 * SIZE) };
        assert!(pool == expected, "{misdeed}");
    }
}
