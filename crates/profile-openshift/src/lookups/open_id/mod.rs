//! What OpenID identity providers say of themselves.

mod requests;
mod route;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use hostplane_net::within;
use hostplane_runtime::describe;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

pub use self::requests::Urls;
use self::route::Route;
use super::LONGEST_WAIT;
use crate::config::Config;

/// For both requests together.
const DEADLINE: Duration = Duration::from_secs(45);
pub const RENEWAL: Duration = Duration::from_mins(10);
const RETRY: Duration = Duration::from_secs(30);
/// Each probe is a failed login in the provider's log.
const PROBE_RENEWAL: Duration = Duration::from_hours(7 * 24);

/// A change of any field makes the earlier answer void.
#[derive(Clone, PartialEq)]
pub struct Question {
    pub issuer: String,
    /// With these, the issuer is not asked for them.
    pub urls: Option<Urls>,
    /// With a client's ID and secret, the provider is asked whether it takes passwords from that client.
    pub client: Option<(String, String)>,
    /// In PEM. They count beside the system's.
    pub authorities: Vec<u8>,
}

/// All that a provider has said so far. A failure takes none of it back.
#[derive(Clone, Default)]
pub struct Answer {
    pub urls: Option<Urls>,
    pub takes_passwords: Option<bool>,
    /// Why the last attempt failed.
    pub trouble: Option<String>,
}

/// By the provider's name. One that is missing is being asked for the first time.
pub type Answers = BTreeMap<String, Answer>;

pub struct Providers {
    /// `HOST:PORT`
    tunnel_server: String,
    /// By the names of the control plane and of the provider.
    inquiries: Mutex<BTreeMap<(String, String), Inquiry>>,
}

struct Inquiry {
    question: Question,
    asked: Instant,
    /// Its sender lives as long as an attempt runs.
    memory: watch::Receiver<Option<Memory>>,
}

#[derive(Clone)]
struct Memory {
    answer: Answer,
    next_attempt: Instant,
    next_probe: Instant,
}

impl Default for Providers {
    fn default() -> Self {
        Self {
            tunnel_server: "konnectivity-server-local:8090".into(),
            inquiries: Mutex::default(),
        }
    }
}

impl Providers {
    /// Waits only for a first answer. Renewals go on in the background.
    pub async fn look_up(
        &self,
        config: &Config<'_>,
        questions: Vec<(String, Question)>,
    ) -> Answers {
        let mut answers = Answers::new();
        for (name, asked, mut memory) in self.inquire(config, questions) {
            let _ = timeout_at(asked + LONGEST_WAIT, memory.wait_for(Option::is_some)).await;
            answers.extend(
                memory
                    .borrow()
                    .as_ref()
                    .map(|memory| (name, memory.answer.clone())),
            );
        }
        answers
    }

    /// Starts the attempts that are due, and forgets the providers that are gone.
    fn inquire(
        &self,
        config: &Config,
        questions: Vec<(String, Question)>,
    ) -> Vec<(String, Instant, watch::Receiver<Option<Memory>>)> {
        let (mut inquiries, now) = (self.inquiries.lock(), Instant::now());
        inquiries.retain(|(owner, name), inquiry| {
            owner != config.name
                || questions
                    .iter()
                    .any(|asked| asked.0 == *name && asked.1 == inquiry.question)
        });
        let inquire = |(name, question): (String, Question)| {
            let unasked = || Inquiry {
                question,
                asked: now,
                memory: watch::channel(None).1,
            };
            let inquiry = inquiries
                .entry((config.name.into(), name.clone()))
                .or_insert_with(unasked);
            let earlier = inquiry.memory.borrow().clone();
            let is_running = inquiry.memory.has_changed().is_ok();
            if !is_running
                && earlier
                    .as_ref()
                    .is_none_or(|earlier| earlier.next_attempt <= now)
            {
                let question = inquiry.question.clone();
                let route = Route::new(config, &self.tunnel_server, &question.authorities);
                let (sender, memory) = watch::channel(earlier.clone());
                tokio::spawn(async move {
                    sender.send_replace(Some(attempt(question, route, earlier).await))
                });
                (inquiry.asked, inquiry.memory) = (now, memory);
            }
            (name, inquiry.asked, inquiry.memory.clone())
        };
        questions.into_iter().map(inquire).collect()
    }
}

async fn attempt(
    question: Question,
    route: anyhow::Result<Route>,
    earlier: Option<Memory>,
) -> Memory {
    let now = Instant::now();
    let mut memory = earlier.unwrap_or(Memory {
        answer: Answer::default(),
        next_attempt: now,
        next_probe: now,
    });
    let outcome = within(DEADLINE, "its answer", async {
        learn(&question, &route?, &mut memory).await
    })
    .await;
    memory.next_attempt = Instant::now() + if outcome.is_ok() { RENEWAL } else { RETRY };
    memory.answer.trouble = outcome.err().map(|error| describe(&*error));
    memory
}

async fn learn(question: &Question, route: &Route, memory: &mut Memory) -> anyhow::Result<()> {
    let urls = match &question.urls {
        Some(urls) => urls.clone(),
        None => requests::discover(route, &question.issuer).await?,
    };
    if memory
        .answer
        .urls
        .replace(urls.clone())
        .is_some_and(|earlier| earlier.token != urls.token)
    {
        memory.next_probe = Instant::now();
    }
    if let Some((id, secret)) = question
        .client
        .as_ref()
        .filter(|_| memory.next_probe <= Instant::now())
        && let Some(takes_passwords) = requests::probe(route, &urls.token, id, secret).await?
    {
        memory.answer.takes_passwords = Some(takes_passwords);
        memory.next_probe = Instant::now() + PROBE_RENEWAL;
    }
    Ok(())
}
