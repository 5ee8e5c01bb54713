//! The state of one connection, which the link's reader and the connection's own task share.

use std::task::Waker;

use super::budget::{Allowance, BASE};
use super::inbox::Inbox;
use crate::wire::Dialect;

/// How the data from the peer has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// All of it has arrived.
    Complete,
    /// The link was lost, or the connection closed early. What did arrive is still delivered.
    Cut,
    /// The local reader is gone or was given up on.
    Abandoned,
}

pub struct Flow {
    pub inbox: Inbox,
    pub ending: Option<Ending>,
    /// What we may still send.
    pub credit: u64,
    /// The peer takes no more data.
    pub is_closed: bool,
    /// Set whenever bytes move, either way.
    pub has_moved: bool,
    /// Both directions run in one task.
    pub task: Option<Waker>,
}

impl Flow {
    pub fn new(dialect: Dialect, allowance: Allowance) -> Self {
        Self {
            inbox: Inbox::new(dialect, allowance),
            ending: None,
            credit: if dialect == Dialect::Upstream {
                u64::MAX
            } else {
                BASE as u64
            },
            is_closed: false,
            has_moved: false,
            task: None,
        }
    }

    pub fn wake(&mut self) {
        if let Some(task) = self.task.take() {
            task.wake();
        }
    }

    /// No more data will arrive. The first reason stands.
    pub fn end(&mut self, ending: Ending) {
        self.ending.get_or_insert(ending);
        self.wake();
    }

    pub fn close(&mut self, ending: Ending) {
        self.is_closed = true;
        self.end(ending);
    }

    pub fn abandon(&mut self) {
        self.ending = Some(Ending::Abandoned);
        self.inbox.discard();
        self.wake();
    }
}
