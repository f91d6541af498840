//! An echo over loopback that only counts bytes, with one thread at each end.
//!
//! Its arguments are a frame's bytes, the frames in flight on each connection, the connections,
//! `spin` or `sleep`, and the milliseconds to run. It prints frames, seconds and CPU seconds.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};

const WARM_UP: Duration = Duration::from_millis(100);

/// One end. It owes each connection as many bytes as it has received from it, in whole frames.
struct End {
    poll: Poll,
    events: Events,
    connections: Vec<Connection>,
    /// Like a library, it has room for all that is in flight, and moves through that.
    memory: Vec<u8>,
    frame: usize,
    spins: bool,
    received: usize,
}

struct Connection {
    socket: TcpStream,
    read: usize,
    written: usize,
    head_start: usize,
}

impl End {
    fn new(sockets: Vec<TcpStream>, frame: usize, depth: usize, starts: bool, spins: bool) -> End {
        let poll = Poll::new().unwrap();
        let head_start = if starts { frame * depth } else { 0 };
        let connect = |(key, socket): (usize, TcpStream)| {
            socket.set_nonblocking(true).unwrap();
            socket.set_nodelay(true).unwrap();
            let both = Interest::READABLE | Interest::WRITABLE;
            poll.registry().register(&mut SourceFd(&socket.as_raw_fd()), Token(key), both).unwrap();
            Connection { socket, read: 0, written: 0, head_start }
        };
        let connections = sockets.into_iter().enumerate().map(connect).collect();
        let (events, memory) = (Events::with_capacity(1024), vec![1; 2 * frame * depth]);
        End { poll, events, connections, memory, frame, spins, received: 0 }
    }

    fn run(&mut self, time: Duration) {
        let end = Instant::now() + time;
        while Instant::now() < end {
            if self.spins && self.connections.len() == 1 {
                self.serve(0);
                continue;
            }
            let timeout = Duration::from_millis(if self.spins { 0 } else { 100 });
            self.poll.poll(&mut self.events, Some(timeout)).unwrap();
            for key in self.events.iter().map(|event| event.token().0).collect::<Vec<_>>() {
                self.serve(key);
            }
        }
    }

    fn serve(&mut self, key: usize) {
        let (it, span) = (&mut self.connections[key], self.memory.len() / 2);
        loop {
            let count = moved(it.socket.read(&mut self.memory[it.read % span..]));
            let full = count == self.memory.len() - it.read % span;
            (it.read, self.received) = (it.read + count, self.received + count);
            let owed = it.head_start + it.read / self.frame * self.frame - it.written;
            if owed > 0 {
                it.written += moved(it.socket.write(&self.memory[it.written % span..][..owed]));
            }
            if !full {
                return;
            }
        }
    }
}

fn moved(outcome: std::io::Result<usize>) -> usize {
    match outcome {
        Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
        outcome => outcome.unwrap(),
    }
}

fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` outlives the call.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let number = |index: usize| arguments[index].parse::<usize>().unwrap();
    let (frame, depth, spins) = (number(1), number(2), arguments[4] == "spin");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let pair = |_| {
        (TcpStream::connect(listener.local_addr().unwrap()).unwrap(), listener.accept().unwrap().0)
    };
    let (clients, servers) = (0..number(3)).map(pair).unzip();
    let mut server = End::new(servers, frame, depth, false, spins);
    std::thread::spawn(move || server.run(Duration::from_secs(3600)));

    let mut client = End::new(clients, frame, depth, true, spins);
    client.run(WARM_UP);
    let (start, cpu, before) = (Instant::now(), cpu_seconds(), client.received);
    client.run(Duration::from_millis(number(5) as u64));
    let frames = (client.received - before) / frame;
    println!("{frames} {} {}", start.elapsed().as_secs_f64(), cpu_seconds() - cpu);
    // Before the server finds its connections broken.
    std::process::exit(0);
}
