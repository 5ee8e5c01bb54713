//! The other members, and this one's place among them.

use std::time::Duration;

use anyhow::{Context, anyhow};
use futures::future::{join_all, select_ok, try_join_all};
use hostplane_etcd::{Connection, Endpoint};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::etcd::Cluster;
use crate::flags::{MAX_MEMBERS, Member, Ordinal};

/// A member without a quorum accepts a connection, and then says nothing.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Peers<'a> {
    pub member: &'a Member,
    pub own: Ordinal,
}

impl Peers<'_> {
    /// A connection to one that is part of a quorum.
    pub async fn quorum(&self) -> anyhow::Result<Connection> {
        Ok(
            select_ok(self.others().map(|ordinal| Box::pin(self.healthy(ordinal))))
                .await?
                .0,
        )
    }

    /// To each of the two. It fails as soon as one does.
    pub async fn both(&self) -> anyhow::Result<[Connection; 2]> {
        let connections = try_join_all(self.others().map(|ordinal| self.healthy(ordinal))).await?;
        connections
            .try_into()
            .map_err(|_| anyhow!("there are not two others"))
    }

    /// To this member, if it is part of a quorum.
    pub async fn itself(&self) -> anyhow::Result<Connection> {
        self.healthy(self.own).await
    }

    /// Only if the others keep their quorum without this member, which is running.
    pub async fn leave_if_dispensable(&self) -> bool {
        let Ok([mut quorum, _]) = self.both().await else {
            return false;
        };
        self.leave(&mut quorum).await.is_ok()
    }

    /// Only a member that has data, or is being given some, listens.
    pub async fn any_listens(&self) -> bool {
        let listens = async |ordinal| {
            let Ok(address) = self.member.peer_url(ordinal).parse::<Endpoint>() else {
                return false;
            };
            matches!(
                timeout(ANSWER_TIMEOUT, TcpStream::connect(address.to_string())).await,
                Ok(Ok(_))
            )
        };
        join_all(self.others().map(listens)).await.contains(&true)
    }

    /// A member that has forgotten its log must never vote under its old ID.
    async fn leave(&self, quorum: &mut Connection) -> anyhow::Result<()> {
        if let Some(former) = self.own_entry(quorum).await? {
            quorum.remove(former.id()).await?;
            tracing::info!(
                id = format!("{:x}", former.id()),
                "removed the former member"
            );
        }
        Ok(())
    }

    /// As a learner, which does not count for the quorum while it catches up.
    pub async fn join(&self, quorum: &mut Connection) -> anyhow::Result<Cluster> {
        self.leave(quorum).await?;
        let members = quorum.add_learner(&self.member.peer_url(self.own)).await?;
        tracing::info!("joining as a learner");
        let entries = members.iter().flat_map(|listed| {
            // One that has not started has no name yet.
            let name = if self.is_us(listed) {
                self.member.name.clone()
            } else {
                format!("{:x}", listed.id())
            };
            listed
                .peer_urls()
                .iter()
                .map(move |url| format!("{name}={url}"))
        });
        Ok(Cluster::Existing(entries.collect::<Vec<_>>().join(",")))
    }

    /// Makes the running member a voter if it is not one yet, and returns how many there are.
    pub async fn vote(&self) -> anyhow::Result<usize> {
        let mut own = self.member.connect(self.own).await?;
        if own.status().await?.is_learner() {
            let mut quorum = self.quorum().await?;
            let learner = self
                .own_entry(&mut quorum)
                .await?
                .context("this member is not in the list")?;
            quorum.promote(learner.id()).await?;
            tracing::info!("caught up, and now votes");
        }
        own.read_with_quorum().await?;
        Ok(own
            .members()
            .await?
            .members()
            .iter()
            .filter(|listed| !listed.is_learner())
            .count())
    }

    pub fn others(&self) -> impl Iterator<Item = Ordinal> {
        (0..MAX_MEMBERS).filter(|ordinal| *ordinal != self.own)
    }

    pub async fn healthy(&self, ordinal: Ordinal) -> anyhow::Result<Connection> {
        let ask = async {
            let mut connection = self.member.connect(ordinal).await?;
            connection.read_with_quorum().await.map(|()| connection)
        };
        timeout(ANSWER_TIMEOUT, ask)
            .await
            .map_err(|_| anyhow!("etcd-{ordinal} gave no answer within {ANSWER_TIMEOUT:?}"))?
    }

    async fn own_entry(
        &self,
        quorum: &mut Connection,
    ) -> anyhow::Result<Option<hostplane_etcd::Member>> {
        Ok(quorum
            .members()
            .await?
            .members()
            .iter()
            .find(|listed| self.is_us(listed))
            .cloned())
    }

    fn is_us(&self, listed: &hostplane_etcd::Member) -> bool {
        listed.peer_urls().contains(&self.member.peer_url(self.own))
    }
}
