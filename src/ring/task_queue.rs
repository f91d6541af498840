//! Requests that wait for a worker, in the order of their tickets.

use std::collections::VecDeque;

use super::Ticket;

/// A queue that anything can also be taken out of by ticket, which leaves a gap.
///
/// Workers on several processors take turns at it, so it is one array: a tree would have each of
/// them fetch many cache lines from the last.
pub(super) struct TaskQueue<T> {
    places: VecDeque<(Ticket, Option<T>)>,
    len: usize,
}

impl<T> Default for TaskQueue<T> {
    fn default() -> Self {
        TaskQueue { places: VecDeque::new(), len: 0 }
    }
}

impl<T> TaskQueue<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Adds a task whose ticket is later than any so far.
    pub fn push(&mut self, ticket: Ticket, task: T) {
        // Gaps pile up behind a task that stays, as one does while every worker hangs.
        if self.places.len() > 2 * self.len {
            self.places.retain(|(_, task)| task.is_some());
        }
        self.places.push_back((ticket, Some(task)));
        self.len += 1;
    }

    pub fn pop(&mut self) -> Option<T> {
        let task = std::iter::from_fn(|| self.places.pop_front()).find_map(|(_, task)| task);
        task.inspect(|_| self.len -= 1)
    }

    pub fn get_mut(&mut self, ticket: Ticket) -> Option<&mut T> {
        self.place(ticket)?.as_mut()
    }

    pub fn remove(&mut self, ticket: Ticket) -> Option<T> {
        self.place(ticket)?.take().inspect(|_| self.len -= 1)
    }

    fn place(&mut self, ticket: Ticket) -> Option<&mut Option<T>> {
        let index = self.places.binary_search_by_key(&ticket, |place| place.0).ok()?;
        Some(&mut self.places[index].1)
    }
}
