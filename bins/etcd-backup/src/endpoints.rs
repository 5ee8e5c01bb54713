//! The members of an etcd that can be reached over the network.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, anyhow};
use hostplane_backup::Members;
use hostplane_etcd::{Connection, Dialer, Endpoint};

/// A member that is stopped, or has no quorum, accepts a connection and then says nothing.
const ANSWER_LIMIT: Duration = Duration::from_secs(10);

pub struct Endpoints<'a> {
    pub first: &'a Endpoint,
    pub dialer: Dialer,
}

impl Endpoints<'_> {
    /// After a read with quorum, the member has every write that was acknowledged.
    async fn connect(&self, endpoint: &Endpoint) -> anyhow::Result<Connection> {
        let connect = async {
            let mut connection = Connection::open(&self.dialer, endpoint).await?;
            connection.read_with_quorum().await.map(|()| connection)
        };
        tokio::time::timeout(ANSWER_LIMIT, connect)
            .await
            .map_err(|_| anyhow!("no answer within {ANSWER_LIMIT:?}"))?
    }

    /// With or without a quorum.
    async fn answers(&self, endpoint: &Endpoint) -> bool {
        let ask = async {
            Connection::open(&self.dialer, endpoint)
                .await?
                .status()
                .await
        };
        tokio::time::timeout(ANSWER_LIMIT, ask)
            .await
            .is_ok_and(|status| status.is_ok())
    }

    async fn voters(&self) -> anyhow::Result<Vec<String>> {
        let list = self.connect(self.first).await?.members().await?;
        let voters = list.members().iter().filter(|member| !member.is_learner());
        Ok(voters
            .filter_map(|member| member.client_urls().first().cloned())
            .collect())
    }
}

impl Members for Endpoints<'_> {
    /// The given address counts only where the members' own are of no use, since it may lead to any of them.
    async fn names(&self) -> anyhow::Result<Vec<String>> {
        // During an election there is no list. The given address alone would then be compared with nobody.
        let voters = self
            .voters()
            .await
            .with_context(|| format!("https://{}", self.first))?;
        for url in voters.iter().filter(|_| voters.len() > 1) {
            if let Ok(endpoint) = url.parse()
                && self.answers(&endpoint).await
            {
                return Ok(voters);
            }
        }
        Ok(vec![format!("https://{}", self.first)])
    }

    async fn snapshot(&self, url: &str, output: &mut (dyn Write + Send)) -> anyhow::Result<()> {
        self.connect(&url.parse()?).await?.snapshot(output).await
    }
}
