//! From tokens to payloads. Every deadline is checked as a request comes, so none depends on the
//! API server being there.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus::IntGauge;

use crate::digest::Digest;

#[derive(Clone, Copy)]
pub struct Token {
    digest: Digest,
    until: Timestamp,
}

impl Token {
    /// An empty token is none.
    pub fn new(token: &[u8], until: Timestamp) -> Option<Self> {
        (!token.is_empty()).then(|| Self {
            digest: Digest::of(&[token]),
            until,
        })
    }
}

/// What a token Secret allows.
#[derive(Default)]
pub struct Access {
    /// Tells the Secret from an earlier one of its name.
    pub uid: String,
    pub pool: String,
    pub tokens: Vec<Token>,
    /// Whether the Secret says that a machine has fetched its payload.
    pub is_marked: bool,
    /// Its pool has moved on to another configuration.
    pub is_superseded: bool,
}

/// A payload in the forms that a machine may ask for.
#[derive(Clone)]
pub struct Body {
    pub ignition: Bytes,
    pub script: Result<Bytes, Arc<NoScript>>,
}

#[derive(Debug, thiserror::Error)]
pub enum NoScript {
    #[error("OpenShift's machines take only Ignition")]
    OpenShift,
    #[error(transparent)]
    Refused(hostplane_ignition::Error),
}

#[derive(Clone)]
pub struct Payload {
    /// Of the Secret that it was built for.
    pub uid: String,
    /// `None` if what was built is no Ignition config.
    pub body: Option<Body>,
    /// When the credential in it expires.
    pub until: Timestamp,
}

/// What a live token leads to.
pub struct Grant {
    pub secret: String,
    pub pool: String,
    pub body: Option<Body>,
    /// The Secret has yet to be marked as reached, and nobody has been asked to.
    pub is_first: bool,
    pub is_superseded: bool,
}

#[derive(Default)]
struct Row {
    access: Option<Access>,
    payload: Option<Payload>,
    awaits_mark: bool,
}

impl Row {
    fn offer(&self) -> Option<(&Access, &Payload)> {
        self.access
            .as_ref()
            .zip(self.payload.as_ref())
            .filter(|(access, payload)| access.uid == payload.uid)
    }
}

/// By the name of the token Secret.
pub struct Table {
    rows: Mutex<BTreeMap<String, Row>>,
    size: IntGauge,
}

impl Table {
    pub fn new(size: IntGauge) -> Self {
        Self {
            rows: Mutex::default(),
            size,
        }
    }

    pub fn set_access(&self, secret: &str, access: Option<Access>) {
        self.change(secret, |row| {
            let is_same = row
                .access
                .as_ref()
                .zip(access.as_ref())
                .is_some_and(|(a, b)| a.uid == b.uid);
            row.awaits_mark &= is_same && access.as_ref().is_some_and(|access| !access.is_marked);
            row.access = access;
        });
    }

    pub fn set_payload(&self, secret: &str, payload: Option<Payload>) {
        self.change(secret, |row| row.payload = payload);
    }

    pub fn knows(&self, secret: &str) -> bool {
        self.rows.lock().contains_key(secret)
    }

    pub fn awaits_mark(&self, secret: &str) -> bool {
        self.rows
            .lock()
            .get(secret)
            .is_some_and(|row| row.awaits_mark)
    }

    pub fn redeem(&self, token: &[u8], now: Timestamp) -> Option<Grant> {
        let digest = Digest::of(&[token]);
        self.rows.lock().iter_mut().find_map(|(secret, row)| {
            let (access, payload) = row.offer().filter(|(_, payload)| now < payload.until)?;
            access
                .tokens
                .iter()
                .find(|token| token.digest == digest && now < token.until)?;
            let grant = Grant {
                secret: secret.clone(),
                pool: access.pool.clone(),
                body: payload.body.clone(),
                is_first: payload.body.is_some() && !access.is_marked && !row.awaits_mark,
                is_superseded: access.is_superseded,
            };
            row.awaits_mark |= grant.is_first;
            Some(grant)
        })
    }

    fn change(&self, secret: &str, change: impl FnOnce(&mut Row)) {
        let mut rows = self.rows.lock();
        change(rows.entry(secret.into()).or_default());
        rows.retain(|_, row| row.access.is_some() || row.payload.is_some());
        let tokens: usize = rows
            .values()
            .filter_map(Row::offer)
            .map(|(access, _)| access.tokens.len())
            .sum();
        self.size.set(tokens as i64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn table(payload_uid: &str) -> Table {
        let table = Table::new(IntGauge::new("size", "size").unwrap());
        let tokens = [("new", 30), ("old", 10), ("", 30)];
        let tokens = tokens
            .iter()
            .filter_map(|(token, until)| Token::new(token.as_bytes(), at(*until)))
            .collect();
        table.set_access(
            "s",
            Some(Access {
                uid: "1".into(),
                tokens,
                ..Access::default()
            }),
        );
        table.set_payload(
            "s",
            Some(Payload {
                uid: payload_uid.into(),
                body: Some(Body {
                    ignition: "{}".into(),
                    script: Ok(Bytes::new()),
                }),
                until: at(20),
            }),
        );
        table
    }

    #[test]
    fn a_token_and_a_payload_each_end_on_time_without_a_pass() {
        let table = table("1");
        let works = |token: &str, now| table.redeem(token.as_bytes(), at(now)).is_some();
        assert!(works("old", 9) && works("new", 19));
        assert!(!works("old", 10) && !works("new", 20) && !works("", 0) && !works("other", 0));
        assert_eq!(table.size.get(), 2);
        table.set_access("s", None);
        assert_eq!(table.size.get(), 0);
    }

    #[test]
    fn a_new_secret_does_not_inherit_the_payload_of_its_namesake() {
        assert!(table("0").redeem(b"new", at(0)).is_none());
    }

    #[test]
    fn only_the_first_fetch_asks_for_a_mark() {
        let table = table("1");
        assert!(table.redeem(b"new", at(0)).unwrap().is_first && table.awaits_mark("s"));
        assert!(!table.redeem(b"old", at(0)).unwrap().is_first);
    }
}
