//! Which tokens are live: rotation, expiry, and the mark that a machine has come.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use hostplane_api::join::ROTATE_JOIN;
use hostplane_api::workers::NODE_POOL;
use hostplane_api::workers::token::{
    EXPIRES_AT, GENERATED_AT, IS_TOKEN, OLD_TOKEN, REACHED, TOKEN,
};
use hostplane_engine::{Cluster, Data, Live, Namespace, Patch, Reconciler, Subject, Watch, kinds};
use jiff::{SignedDuration, Timestamp};
use prometheus::IntCounter;

use crate::table::{Access, Table, Token};

/// A token is the current one for this long, and the old one for as long again.
const ROTATION: SignedDuration = SignedDuration::from_mins(330);
/// A timer does not follow the wall clock when that is set.
const LONGEST_SLEEP: Duration = Duration::from_mins(10);

/// A Secret that carries the annotation and is not on its way out.
pub struct TokenSecret {
    pub object: Live,
    pub data: Data,
}

impl TokenSecret {
    pub fn get(namespace: Namespace, name: &str) -> Option<Self> {
        let object = namespace.get(&kinds::SECRET.named(name));
        object
            .filter(|object| is_token(object) && !object.is_being_deleted())
            .map(Self::from)
    }

    pub fn entry(&self, key: &str) -> &[u8] {
        self.data.get(key).map_or(&[], Vec::as_slice)
    }

    /// The last request to revoke the way to join, or `0`.
    pub fn generation(&self) -> &str {
        self.object.annotation(ROTATE_JOIN).unwrap_or("0")
    }

    /// A payload is for the tokens of one Secret and one generation, so a revoked token never gets a new credential.
    pub fn identity(&self) -> String {
        format!("{}/{}", self.object.uid(), self.generation())
    }

    /// A time that cannot be read has passed.
    pub fn expires(&self) -> Timestamp {
        self.object
            .annotation(EXPIRES_AT)
            .map_or(Timestamp::MAX, |time| {
                time.parse().unwrap_or(Timestamp::MIN)
            })
    }

    /// `None` if the Secret does not say how old its token is.
    fn rotates(&self) -> anyhow::Result<Option<Timestamp>> {
        let time = self
            .object
            .annotation(GENERATED_AT)
            .map(str::parse)
            .transpose()
            .ok();
        Ok(time
            .with_context(|| format!("annotation {GENERATED_AT} is no RFC 3339 time"))?
            .map(one_turn_after))
    }

    /// It fails with a conflict if the Secret has changed since it was read.
    pub async fn updated(&self, namespace: Namespace<'_>, patch: &Patch) -> anyhow::Result<Self> {
        let mut object = self.object.clone();
        namespace.update(&mut object, patch).await?;
        Ok(object.into())
    }

    fn access(&self) -> Access {
        // Without a time that can be read, nothing says that the old token is still good.
        let (rotates, old_ends) = match self.rotates() {
            Ok(Some(rotates)) => (rotates, rotates),
            _ => (Timestamp::MAX, Timestamp::MIN),
        };
        let token = |key, until: Timestamp| Token::new(self.entry(key), until.min(self.expires()));
        Access {
            uid: self.identity(),
            pool: self.object.annotation(NODE_POOL).unwrap_or_default().into(),
            tokens: [
                token(TOKEN, one_turn_after(rotates)),
                token(OLD_TOKEN, old_ends),
            ]
            .into_iter()
            .flatten()
            .collect(),
            is_marked: self.object.annotation(REACHED).is_some(),
            is_superseded: self.object.annotation(EXPIRES_AT).is_some(),
        }
    }
}

impl From<Live> for TokenSecret {
    fn from(object: Live) -> Self {
        Self {
            data: object.data(),
            object,
        }
    }
}

pub fn is_token(secret: &Live) -> bool {
    secret.annotation(IS_TOKEN).is_some()
}

fn one_turn_after(time: Timestamp) -> Timestamp {
    time.checked_add(ROTATION).unwrap_or(Timestamp::MAX)
}

pub fn time_until(time: Timestamp) -> Duration {
    Duration::try_from(time.duration_since(Timestamp::now()))
        .unwrap_or_default()
        .min(LONGEST_SLEEP)
}

pub struct Tokens {
    pub table: Arc<Table>,
    pub rotations: IntCounter,
}

impl Reconciler for Tokens {
    const NAME: &'static str = "token";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::SECRET)]
    }

    fn affected(&self, _: &Cluster, secret: &Live) -> Vec<Subject> {
        Vec::from_iter(
            (is_token(secret) || self.table.knows(secret.name())).then(|| secret.subject()),
        )
    }

    async fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let (namespace, name) = (cluster.namespace(&subject.namespace), subject.name.as_str());
        let Some(mut secret) = TokenSecret::get(namespace, name) else {
            self.table.set_access(name, None);
            return Ok(None);
        };
        if secret.expires() <= Timestamp::now() {
            self.table.set_access(name, None);
            // The pool may have taken the Secret back into use since the cache heard of it.
            namespace.delete_as_read(&secret.object).await?;
            tracing::info!("deleted the expired token Secret");
            return Ok(None);
        }
        self.table.set_access(name, Some(secret.access()));
        if self.table.awaits_mark(name) {
            secret = secret
                .updated(namespace, &Patch::new().annotation(REACHED, "True"))
                .await?;
            self.table.set_access(name, Some(secret.access()));
        }
        if secret
            .rotates()?
            .is_none_or(|time| time <= Timestamp::now())
        {
            secret = self.rotate(namespace, &secret).await?;
        }
        Ok(Some(time_until(
            secret
                .rotates()?
                .unwrap_or(Timestamp::MAX)
                .min(secret.expires()),
        )))
    }
}

impl Tokens {
    /// Of several replicas one wins, since the patch holds only for the version that was read.
    async fn rotate(
        &self,
        namespace: Namespace<'_>,
        secret: &TokenSecret,
    ) -> anyhow::Result<TokenSecret> {
        let (name, now) = (secret.object.name(), Timestamp::now());
        let token = hostplane_engine::object::random_uuid()?;
        // A machine may come with the new token before the API server's answer does.
        let mut early = secret.access();
        early.tokens.extend(Token::new(
            token.as_bytes(),
            one_turn_after(now).min(secret.expires()),
        ));
        self.table.set_access(name, Some(early));

        // A token that has ended while no server ran must not come back as the old one.
        let has_ended = secret
            .rotates()?
            .is_some_and(|due| one_turn_after(due) <= now);
        let old = if has_ended { &[] } else { secret.entry(TOKEN) };
        let data = Data::from([(TOKEN.into(), token.into()), (OLD_TOKEN.into(), old.into())]);
        let patch = Patch::new()
            .annotation(GENERATED_AT, &*format!("{now:.9}"))
            .data(kinds::SECRET, &data);
        let rotated = secret.updated(namespace, &patch).await;
        self.table
            .set_access(name, Some(rotated.as_ref().unwrap_or(secret).access()));
        let rotated = rotated?;
        self.rotations.inc();
        tracing::info!("rotated the token");
        Ok(rotated)
    }
}
