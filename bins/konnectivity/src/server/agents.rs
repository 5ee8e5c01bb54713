//! The connected agents, the choice among them, and dialling through one.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use hostplane_net::{Address, Host};
use http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::identifiers::Identifiers;
use crate::link::{Connection, Link};
use crate::random;
use crate::wire::{DialFailure, DialId, Packet};

/// An agent that looks for other servers opens links that it drops at once, so a dial that loses
/// its link is tried again.
const MAX_DIAL_ATTEMPTS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "camelCase")]
pub enum Strategy {
    /// The first agent that names the target's host
    DestHost,
    /// Any agent with default-route=true
    DefaultRoute,
    /// Any agent
    Default,
}

#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error("no agent is available")]
    NoAgent,
    #[error("the agent did not answer within {0:?}")]
    Unanswered(Duration),
    #[error("the link to the agent was lost")]
    LinkLost,
    /// In the agent's words.
    #[error("{0}")]
    Target(String),
}

impl DialError {
    pub fn status(&self) -> StatusCode {
        let says = |part| matches!(self, Self::Target(text) if text.contains(part));
        match self {
            Self::NoAgent => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Unanswered(_) => StatusCode::GATEWAY_TIMEOUT,
            _ if says("i/o timeout") || says("deadline exceeded") => StatusCode::GATEWAY_TIMEOUT,
            _ if says("too many open files") => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_GATEWAY,
        }
    }

    /// A metric's label.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NoAgent => "no_agent",
            Self::Unanswered(_) => "timeout",
            Self::LinkLost => "backend_close",
            Self::Target(_) => "error_response",
        }
    }
}

type Answer = oneshot::Sender<Result<Connection, DialFailure>>;

pub struct Agent {
    link: Arc<Link>,
    identifiers: Identifiers,
    is_draining: AtomicBool,
    last_dial: AtomicU64,
    pending: Mutex<HashMap<DialId, Answer>>,
}

impl Agent {
    /// Takes a packet from the agent.
    pub fn handle(&self, packet: Packet) -> anyhow::Result<()> {
        let (dial, outcome) = match packet {
            // Opened here and now, since the target's first bytes may be in the next packet.
            Packet::DialResponse {
                dial,
                outcome: Ok(id),
            } => (dial, Ok(self.link.open(id)?)),
            Packet::DialResponse {
                dial,
                outcome: Err(error),
            } => (dial, Err(error)),
            Packet::DialClosed(dial) => {
                (dial, Err(DialFailure("the agent gave up the dial".into())))
            }
            Packet::Drain => {
                self.is_draining.store(true, Ordering::Relaxed);
                tracing::info!("an agent is draining");
                return Ok(());
            }
            _ => return Ok(()),
        };
        // A connection that nobody waits for any more is dropped, which closes it.
        if let Some(answer) = self.pending.lock().remove(&dial) {
            let _ = answer.send(outcome);
        }
        Ok(())
    }

    async fn dial(&self, target: &Address, limit: Duration) -> Result<Connection, DialError> {
        let dial = DialId(self.last_dial.fetch_add(1, Ordering::Relaxed) + 1);
        let (answer, answered) = oneshot::channel();
        self.pending.lock().insert(dial, answer);
        self.link.send(&Packet::DialRequest {
            dial,
            protocol: "tcp".into(),
            address: target.to_string(),
        });
        let outcome = tokio::time::timeout(limit, answered).await;
        self.pending.lock().remove(&dial);
        let outcome = outcome.map_err(|_| DialError::Unanswered(limit))?;
        outcome
            .map_err(|_| DialError::LinkLost)?
            .map_err(|DialFailure(why)| DialError::Target(why))
    }
}

pub struct Agents {
    strategies: Vec<Strategy>,
    dial_timeout: Duration,
    /// Oldest first.
    connected: Mutex<Vec<Arc<Agent>>>,
}

impl Agents {
    pub fn new(strategies: Vec<Strategy>, dial_timeout: Duration) -> Self {
        Self {
            strategies,
            dial_timeout,
            connected: Mutex::default(),
        }
    }

    pub fn add(&self, link: Arc<Link>, identifiers: Identifiers) -> Arc<Agent> {
        let (is_draining, last_dial, pending) = Default::default();
        let agent = Arc::new(Agent {
            link,
            identifiers,
            is_draining,
            last_dial,
            pending,
        });
        self.connected.lock().push(agent.clone());
        agent
    }

    pub fn remove(&self, agent: &Arc<Agent>) {
        self.connected
            .lock()
            .retain(|other| !Arc::ptr_eq(other, agent));
        agent.pending.lock().clear();
    }

    pub async fn dial(&self, target: &Address) -> Result<Connection, DialError> {
        for _ in 0..MAX_DIAL_ATTEMPTS {
            let agent = self.pick(&target.host).ok_or(DialError::NoAgent)?;
            match agent.dial(target, self.dial_timeout).await {
                Err(DialError::LinkLost) => {}
                outcome => return outcome,
            }
        }
        Err(DialError::LinkLost)
    }

    /// A draining agent is the last choice within its strategy, and still comes before the next
    /// strategy, whose agents may have no route to the host.
    fn pick(&self, host: &Host) -> Option<Arc<Agent>> {
        let connected = self.connected.lock();
        self.strategies.iter().find_map(|strategy| {
            let fitting = connected.iter().filter(|agent| match strategy {
                Strategy::DestHost => agent.identifiers.hosts.contains(host),
                Strategy::DefaultRoute => agent.identifiers.default_route,
                Strategy::Default => true,
            });
            let (draining, staying): (Vec<_>, Vec<_>) =
                fitting.partition(|agent| agent.is_draining.load(Ordering::Relaxed));
            let best = if staying.is_empty() {
                draining
            } else {
                staying
            };
            let chosen = if *strategy == Strategy::DestHost {
                best.first()
            } else {
                random::choice(&best)
            };
            chosen.copied().cloned()
        })
    }
}
