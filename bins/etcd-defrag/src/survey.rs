//! What the cluster looks like at one moment. Only a wholly healthy cluster yields a survey.

use anyhow::{Context, ensure};
use futures::future::try_join_all;

use hostplane_etcd::{Connection, MemberId};
use hostplane_etcd::{Dialer, Endpoint};

#[derive(Clone)]
pub struct Member {
    pub id: MemberId,
    pub name: String,
    pub endpoint: Endpoint,
    pub is_learner: bool,
}

/// The members, as the one behind `--endpoint` lists them.
pub struct Roster {
    members: Vec<Member>,
    asked: MemberId,
}

/// A healthy voting member, and its database.
pub struct Voter {
    pub member: Member,
    pub is_leader: bool,
    pub db_bytes: u64,
    pub used_bytes: u64,
    /// etcd reports it in the status from 3.6 on.
    pub quota_bytes: Option<u64>,
}

pub struct Survey {
    pub voters: Vec<Voter>,
    pub space_alarms: Vec<MemberId>,
}

impl Member {
    fn read(listed: &etcd_client::Member) -> anyhow::Result<Self> {
        let (id, name) = (listed.id(), listed.name().to_owned());
        ensure!(!name.is_empty(), "member {id:x} has not started");
        let url = listed
            .client_urls()
            .first()
            .with_context(|| format!("member {name} has no client URL"))?;
        let endpoint = url
            .parse()
            .with_context(|| format!("member {name} has the client URL {url}"))?;
        Ok(Self {
            id,
            name,
            endpoint,
            is_learner: listed.is_learner(),
        })
    }

    /// `None` for a healthy learner, which etcd does not let a client defragment.
    async fn examine(&self, dialer: &Dialer) -> anyhow::Result<Option<Voter>> {
        let mut connection = Connection::open(dialer, &self.endpoint).await?;
        if self.is_learner {
            return connection.read_locally().await.map(|()| None);
        }
        connection.read_with_quorum().await?;
        let status = connection.status().await?;
        // Members that share a URL, such as a Service's, cannot be taken one at a time.
        let answered = status.header().map(|header| header.member_id());
        ensure!(
            answered == Some(self.id),
            "another member answers at {}",
            self.endpoint
        );
        let bytes = |count: i64| u64::try_from(count).unwrap_or_default();
        Ok(Some(Voter {
            member: self.clone(),
            is_leader: status.leader() == self.id,
            db_bytes: bytes(status.db_size()),
            used_bytes: bytes(status.raft_used_db_size()),
            quota_bytes: Some(bytes(status.db_size_quota())).filter(|quota| *quota > 0),
        }))
    }
}

impl Roster {
    pub async fn read(dialer: &Dialer, endpoint: &Endpoint) -> anyhow::Result<Self> {
        let list = Connection::open(dialer, endpoint).await?.members().await?;
        Ok(Self {
            members: list
                .members()
                .iter()
                .map(Member::read)
                .collect::<Result<_, _>>()?,
            asked: list
                .header()
                .context("the list of members has no header")?
                .member_id(),
        })
    }

    /// Whether the member that was asked is the voter with the lowest name.
    pub fn asked_is_first(&self) -> bool {
        let voters = self.members.iter().filter(|member| !member.is_learner);
        voters
            .min_by_key(|member| (&member.name, member.id))
            .is_some_and(|first| first.id == self.asked)
    }

    pub async fn survey(&self, dialer: &Dialer) -> anyhow::Result<Survey> {
        let examinations = self.members.iter().map(|member| async move {
            member
                .examine(dialer)
                .await
                .with_context(|| format!("member {} is unhealthy", member.name))
        });
        let voters: Vec<_> = try_join_all(examinations)
            .await?
            .into_iter()
            .flatten()
            .collect();
        let any = voters.first().context("etcd lists no voting member")?;
        let space_alarms = Connection::open(dialer, &any.member.endpoint)
            .await?
            .space_alarms()
            .await?;
        Ok(Survey {
            voters,
            space_alarms,
        })
    }
}
