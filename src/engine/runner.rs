//! A ring that one thread drives on behalf of many callers.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::job::Outcome;
use super::lanes::LANE_BYTES;
use super::task::Task;
use super::{Channel, Copier, Lane, Work, pacing};
use crate::error::Result;
use crate::file::{MAX_PIECE_BYTES, Piece};
use crate::memory::Scratch;
use crate::ring::{Backend, Completion, Config, Owner, Ring};
use crate::sys::Errno;

/// A device ends requests in bursts. Reported in parts, the first can be followed up, and their
/// successors started, while the rest are still being reported.
const MAX_ENDS_PER_TURN: usize = 16;

/// How a task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Finished {
    /// Which task.
    pub id: usize,
    /// The bytes that it moved, or why it stopped.
    pub outcome: Outcome,
}

#[derive(Debug, Default)]
struct Traffic {
    /// The tasks whose next step has yet to start.
    waiting: VecDeque<usize>,
    bytes: usize,
}

/// Runs tasks to their end. The thread that opens it must be the one that uses and drops it.
///
/// It queues nothing beyond the [`Lane::width`] of each lane: the caller keeps the rest.
pub struct Engine {
    /// Declared before the tasks, so that it drains while their memory is still there.
    ring: Ring,
    /// By id.
    tasks: Vec<Option<Task>>,
    /// The id for each of the ring's slots.
    ids: Vec<usize>,
    traffic: [Traffic; Lane::ALL.len()],
    finished: Vec<Finished>,
}

impl Engine {
    /// Sets an engine up, on the given driver or else the best that works.
    pub fn open(backend: Option<Backend>) -> Result<Engine> {
        let width = Lane::total_width();
        // Every task can have a worker, so slow ones never take those that others need.
        let (depth, max_workers) = (width as i32, width as i32);
        Ok(Engine {
            ring: Ring::open(&Config { depth, max_workers, backend, owner: Owner::Loop })?,
            tasks: (0..width).map(|_| None).collect(),
            ids: vec![0; width],
            traffic: Default::default(),
            finished: Vec::with_capacity(width),
        })
    }

    /// Its ring.
    pub fn ring(&self) -> &Ring {
        &self.ring
    }

    /// Takes work on, under an id below the sum of the lanes' widths that no unfinished task has.
    pub fn start(&mut self, id: usize, channel: Arc<Channel>, work: Work) {
        assert!(self.tasks[id].is_none(), "the id is free");
        if !channel.background {
            pacing::note_foreground();
        }
        let task = self.tasks[id].insert(Task::new(channel, work));
        self.traffic[task.lane as usize].waiting.push_back(id);
    }

    /// Asks a task to end early. It still ends through [`Engine::turn`].
    pub fn cancel(&mut self, id: usize) -> Result<()> {
        let Some(task) = self.tasks[id].as_mut().filter(|task| !task.cancelled) else {
            return Ok(());
        };
        task.cancelled = true;
        if let Some((ticket, _)) = task.running {
            return self.ring.cancel(ticket).map(drop);
        }
        self.traffic[task.lane as usize].waiting.retain(|&waiting| waiting != id);
        self.finish(id, Err(Errno::ECANCELED));
        Ok(())
    }

    /// Moves every task on, and gives some or all of those that have ended.
    ///
    /// If `patient`, and none has, it sleeps until a step finishes or the ring's remote wakes it.
    pub fn turn(
        &mut self,
        patient: bool,
        copier: &mut impl Copier,
    ) -> Result<impl Iterator<Item = Finished>> {
        self.start_steps(copier);
        if patient && self.finished.is_empty() {
            self.ring.submit_and_wait(1, Some(Duration::MAX))?;
        } else {
            self.ring.submit()?;
            self.ring.poll()?;
        }
        while self.finished.len() < MAX_ENDS_PER_TURN
            && let Some(completion) = self.ring.peek()
        {
            self.ring.reap();
            self.end_step(completion, copier);
        }
        Ok(self.finished.drain(..))
    }

    fn start_steps(&mut self, copier: &mut impl Copier) {
        for lane in Lane::ALL {
            if self.traffic[lane as usize].waiting.is_empty() {
                continue;
            }
            let yielding = lane == Lane::Background && pacing::must_yield();
            while let Some(id) = self.traffic[lane as usize].waiting.pop_front() {
                match self.start_step(id, yielding, copier) {
                    Ok(true) => {}
                    Ok(false) => {
                        self.traffic[lane as usize].waiting.push_front(id);
                        break;
                    }
                    Err(outcome) => self.finish(id, outcome),
                }
            }
        }
    }

    /// Tells whether the task's lane had room for its step, or gives the task's end.
    fn start_step(
        &mut self,
        id: usize,
        yielding: bool,
        copier: &mut impl Copier,
    ) -> std::result::Result<bool, Outcome> {
        let task = self.tasks[id].as_mut().expect("a waiting task exists");
        let (step_bytes, lane_bytes) = match task.lane {
            Lane::Background if yielding => (pacing::YIELDING_STEP_BYTES, pacing::YIELDING_BYTES),
            Lane::Background => (pacing::STEP_BYTES, LANE_BYTES),
            _ => (MAX_PIECE_BYTES, LANE_BYTES),
        };
        let piece = match &task.work {
            Work::Transfer(job) => Some(job.plan(&task.channel.file, step_bytes)?),
            Work::Sync(_) => None,
        };
        let bytes = piece.map_or(0, |piece| charge(piece, task.lane));
        let traffic = &mut self.traffic[task.lane as usize];
        if traffic.bytes > 0 && bytes > 0 && traffic.bytes + bytes > lane_bytes {
            return Ok(false);
        }
        let op =
            task.begin(piece, self.ring.runs_direct_transfers(), yielding, copier).map_err(Err)?;
        let ticket = self.ring.prepare(op).map_err(|error| Err(error.errno()))?;
        task.running = Some((ticket, bytes));
        self.ids[ticket.slot()] = id;
        traffic.bytes += bytes;
        Ok(true)
    }

    fn end_step(&mut self, Completion { ticket, result }: Completion, copier: &mut impl Copier) {
        let id = self.ids[ticket.slot()];
        let task = self.tasks[id].as_mut().expect("a running task exists");
        let traffic = &mut self.traffic[task.lane as usize];
        traffic.bytes -= task.running.take().map_or(0, |(_, bytes)| bytes);
        match task.end(result, copier) {
            Some(outcome) => self.finish(id, outcome),
            None => traffic.waiting.push_back(id),
        }
    }

    /// Lets go of the task's file first, since whoever hears of its end may close that.
    fn finish(&mut self, id: usize, outcome: Outcome) {
        self.tasks[id] = None;
        self.finished.push(Finished { id, outcome });
    }
}

/// What a step counts against its lane: its scratch memory, or in the background all its bytes.
fn charge(piece: Piece, lane: Lane) -> usize {
    match (piece.copied, lane) {
        (true, _) => Scratch::size_for(piece.length),
        (false, Lane::Background) => piece.length,
        (false, _) => 0,
    }
}
