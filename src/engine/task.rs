//! Work that an engine has taken on, and the ring operation for each of its steps.

use std::sync::Arc;

use super::job::{Outcome, Step};
use super::{Channel, Copier, Job, Lane};
use crate::file::{Piece, SyncScope, Turn};
use crate::ring::{Blocking, Op, Ticket, Transfer};
use crate::sys::{Direction, Errno};

/// What an engine can be asked to do.
#[derive(Debug)]
pub enum Work {
    /// Read or write.
    Transfer(Job),
    /// Make the writes that have completed durable.
    Sync(SyncScope),
}

#[derive(Debug)]
pub(super) struct Task {
    pub channel: Arc<Channel>,
    pub lane: Lane,
    pub work: Work,
    /// Its request in the ring, and what that counts against its lane's bytes.
    pub running: Option<(Ticket, usize)>,
    pub cancelled: bool,
    step: Option<Step>,
    turn: Option<Turn>,
    /// The ring could block on its memory, or has given up where a blocking call would wait.
    needs_worker: bool,
}

impl Task {
    pub fn new(channel: Arc<Channel>, work: Work) -> Task {
        let lane = Lane::for_work(&channel, &work);
        let needs_worker = matches!(&work, Work::Transfer(job) if job.may_fault());
        let (running, step, turn) = (None, None, None);
        Task { channel, lane, work, running, cancelled: false, step, turn, needs_worker }
    }

    /// The operation for a planned piece, or for a sync if there is none. The task must live until
    /// that has finished.
    pub fn begin(
        &mut self,
        piece: Option<Piece>,
        ring_runs_direct: bool,
        yielding: bool,
        copier: &mut impl Copier,
    ) -> Result<Op, Errno> {
        let file = &self.channel.file;
        let job = match &self.work {
            Work::Sync(scope) => return Ok(Op::Sync(file.clone(), *scope)),
            Work::Transfer(job) => job,
        };
        let piece = piece.expect("a transfer's step is planned");
        let step = self.step.insert(job.begin(piece, copier)?);
        let (direction, spans, offset) = (job.rest.direction, step.spans.clone(), piece.offset);

        let mut write_back = false;
        let suits_ring = match direction {
            _ if self.needs_worker => false,
            Direction::Read => true,
            // A turn must not wait in the workers' queue, behind writes that wait for it.
            Direction::Write if file.is_direct() => {
                self.turn =
                    ring_runs_direct.then(|| file.try_direct_write(&spans, offset)).flatten();
                self.turn.is_some()
            }
            Direction::Write => {
                write_back = yielding && self.channel.dirties(piece.length);
                !write_back
            }
        };
        if suits_ring {
            // SAFETY: the task keeps the step, and so its memory, until the operation has finished.
            return Ok(Op::Transfer(unsafe {
                Transfer::planned(file.clone(), direction, spans, offset)
            }));
        }
        let channel = self.channel.clone();
        Ok(Op::Blocking(Blocking(Box::new(move || {
            // SAFETY: as above.
            let count = unsafe {
                match direction {
                    Direction::Read => channel.file.read(&spans, offset),
                    Direction::Write => channel.file.write_anywhere(&spans, offset),
                }
            }?;
            if write_back {
                channel.write_back()?;
            }
            Ok(count)
        }))))
    }

    /// Takes in its operation's result, and gives the task's end if that was the last.
    pub fn end(&mut self, result: i32, copier: &mut impl Copier) -> Option<Outcome> {
        let result = Errno::of(result).map_or(Ok(result as usize), Err);
        self.turn = None;
        let (Work::Transfer(job), Some(step)) = (&mut self.work, self.step.take()) else {
            return Some(result);
        };
        let gave_up = matches!(result, Err(Errno::EAGAIN | Errno::EINTR | Errno::ECANCELED));
        if gave_up && self.cancelled {
            return Some(Err(Errno::ECANCELED));
        }
        if gave_up && !self.needs_worker {
            self.needs_worker = true;
            return None;
        }
        let sector = self.channel.file.alignment().offset as usize;
        let outcome = job.end(step, result, Some(sector), copier);
        outcome.or(self.cancelled.then_some(Err(Errno::ECANCELED)))
    }
}
