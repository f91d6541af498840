//! The fuzz target for the frame parser. `tests/messaging.rs` gives it seeded inputs, and
//! `cargo fuzz` in this folder gives it its own.

use ringbridge::messaging::parser::{Parser, Step, Target};

const GUARD: u8 = 0xa5;
/// A session would skip or refuse a body that is larger than its message.
const ROOM: usize = 600;

/// A frame's kind, number and length, and its body unless that was skipped.
type Frame = (u8, u32, u32, Option<Vec<u8>>);

/// The first eight bytes say how the rest is split, and where bodies go. Whatever they say, the
/// parser must agree with a plain reading of `docs/wire-format.md`, and stay inside its memory.
pub fn check(data: &[u8]) {
    if let Some((choices, stream)) = data.split_first_chunk::<8>() {
        assert_eq!(parse(stream, choices), read_plainly(stream));
    }
}

/// The whole frames, and whether an error follows them.
fn parse(mut stream: &[u8], choices: &[u8; 8]) -> (Vec<Frame>, bool) {
    let (mut parser, mut frames) = (Parser::default(), Vec::new());
    let mut choices = choices.iter().copied().cycle();
    let mut choose = move || usize::from(choices.next().unwrap());
    let (mut memory, mut target) = (Vec::new(), Target::Skipped);
    while !stream.is_empty() {
        let mut input;
        (input, stream) = stream.split_at((1 + choose() * choose() / 64).min(stream.len()));
        match (parser.room(), choose() % 4) {
            (Some(room), 0) => {
                let (count, start) = (room.length.min(input.len()), room.address as *mut u8);
                // SAFETY: the room is within `memory`.
                unsafe { start.copy_from(input.as_ptr(), count) };
                parser.advance(count);
                input = &input[count..];
            }
            (Some(_), 1) => {
                parser.divert(true);
                assert!(memory.iter().all(|&byte| byte == 0 || byte == GUARD), "it is wiped");
                target = Target::Kept;
                if choose() % 2 == 0 {
                    target = Target::Memory(memory.as_mut_ptr() as usize);
                    // SAFETY: it is the memory that the body was aimed at.
                    unsafe { parser.resume_at(memory.as_mut_ptr() as usize) };
                }
            }
            _ => {}
        }
        loop {
            match parser.step(&mut input) {
                Err(_) => return (frames, true),
                Ok(Step::Hungry) => break assert!(input.is_empty()),
                Ok(Step::Begin(header)) => {
                    memory = vec![GUARD; (header.length as usize).min(ROOM) + 1];
                    target = match choose() % 3 {
                        _ if header.length as usize > ROOM => Target::Skipped,
                        0 => Target::Kept,
                        _ => Target::Memory(memory.as_mut_ptr() as usize),
                    };
                    // SAFETY: the memory has room, and stays until the next frame begins.
                    unsafe { parser.aim(target) };
                }
                Ok(Step::End(header)) => {
                    assert_eq!(memory.pop(), Some(GUARD));
                    let body = match target {
                        Target::Memory(_) => Some(memory.clone()),
                        Target::Kept => Some(parser.take_kept()),
                        Target::Skipped => None,
                    };
                    frames.push((header.kind as u8, header.number, header.length, body));
                    parser.finish();
                }
            }
        }
    }
    (frames, false)
}

fn read_plainly(stream: &[u8]) -> (Vec<Frame>, bool) {
    let mut frames = Vec::new();
    let Some(mut rest) = stream.strip_prefix(b"RBRIDGE\x01") else {
        return (frames, stream.len() >= 8);
    };
    while let [a, b, c, d, e, f, g, kind, ref after @ ..] = *rest {
        let (length, number) = (u32::from_le_bytes([a, b, c, d]), u32::from_le_bytes([e, f, g, 0]));
        let most = match kind {
            1 => 12 + 4096,
            2 => 12,
            3 | 6 => 4096,
            4 | 5 | 7 => 1 << 30,
            8..=11 => 0,
            _ => return (frames, true),
        };
        if length > most {
            return (frames, true);
        }
        let Some((body, after)) = after.split_at_checked(length as usize) else { break };
        frames.push((kind, number, length, (body.len() <= ROOM).then(|| body.to_vec())));
        rest = after;
    }
    (frames, false)
}
