//! Calls to one member, each with a deadline.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, anyhow};
use etcd_client::{
    AlarmAction, AlarmOptions, AlarmType, Channel, Client, GetOptions, KeyValue, Member,
    MemberAddOptions, MemberListResponse, StatusResponse, WatchOptions,
};
use hostplane_runtime::describe;
use hyper_util::rt::TokioIo;

use crate::changes::Changes;
use crate::records::Fingerprint;
use crate::snapshot::Verified;
use crate::tls::{Dialer, Endpoint, Protocol};

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub type MemberId = u64;

/// A page of [`Connection::fingerprints`] is a few MiB, unless the caller's data is damaged.
const MAX_PAGE_BYTES: usize = 256 << 20;
/// etcd reads its whole database for a hash.
const HASH_TIMEOUT: Duration = Duration::from_mins(5);

/// Of a member's records up to one revision. Two can be compared only if they have the same [`Self::scope`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hash {
    pub revision: i64,
    compacted: i64,
    value: u32,
}

impl Hash {
    pub fn scope(self) -> (i64, i64) {
        (self.compacted, self.revision)
    }
}

#[derive(Clone)]
pub struct Connection(Client);

impl Connection {
    pub async fn open(dialer: &Dialer, endpoint: &Endpoint) -> anyhow::Result<Self> {
        // Told `http`, tonic leaves TLS to the dialer.
        let target = tonic::transport::Endpoint::from_shared(format!("http://{endpoint}"))?
            .origin(format!("https://{endpoint}").parse()?);
        let peer = (dialer.clone(), endpoint.clone());
        let connector = tower::service_fn(move |_| {
            let (dialer, endpoint) = peer.clone();
            async move {
                dialer
                    .dial(&endpoint, Protocol::Grpc)
                    .await
                    .map(TokioIo::new)
            }
        });
        let connect = async {
            let channel = target.connect_with_connector(connector).await?;
            Client::from_channel(Channel::Tonic(channel), None).await
        };
        call(REQUEST_TIMEOUT, connect)
            .await
            .map(Self)
            .with_context(|| format!("cannot connect to {endpoint}"))
    }

    pub async fn members(&mut self) -> anyhow::Result<MemberListResponse> {
        // In TLS 1.3 a refused certificate shows only at the first call, as a closed connection.
        let list = call(REQUEST_TIMEOUT, self.0.member_list()).await;
        list.context("connected, but cannot list the members (does etcd accept --cert-file?)")
    }

    /// A linearizable read, which needs a quorum and a member that has caught up with it.
    pub async fn read_with_quorum(&mut self) -> anyhow::Result<()> {
        self.revision().await.map(drop)
    }

    /// By such a read, so every write that was acknowledged before the call has this revision or an earlier one.
    pub async fn revision(&mut self) -> anyhow::Result<u64> {
        self.read(GetOptions::new()).await
    }

    pub async fn changes_after(&mut self, revision: u64) -> anyhow::Result<Changes> {
        // Without fragments, one answer could hold a thousand values.
        let options = WatchOptions::new().with_all_keys().with_fragment();
        let options = options.with_start_revision(i64::try_from(revision)?.saturating_add(1));
        let mut client = self
            .0
            .watch_client()
            .max_decoding_message_size(MAX_PAGE_BYTES);
        let stream = call(REQUEST_TIMEOUT, client.watch("", Some(options))).await;
        Ok(Changes::new(stream.context("cannot watch")?, revision))
    }

    /// The only read that a learner serves.
    pub async fn read_locally(&mut self) -> anyhow::Result<()> {
        self.read(GetOptions::new().with_serializable())
            .await
            .map(drop)
    }

    pub async fn status(&mut self) -> anyhow::Result<StatusResponse> {
        call(REQUEST_TIMEOUT, self.0.status())
            .await
            .context("cannot read its status")
    }

    /// etcd goes on with it after the limit, or after we have gone.
    pub async fn defragment(&mut self, limit: Duration) -> anyhow::Result<()> {
        call(limit, self.0.defragment()).await.map(drop)
    }

    /// The members that have raised NOSPACE. While there is one, the whole cluster refuses to grow.
    pub async fn space_alarms(&mut self) -> anyhow::Result<Vec<MemberId>> {
        let list = self.0.alarm(AlarmAction::Get, AlarmType::Nospace, None);
        let list = call(REQUEST_TIMEOUT, list)
            .await
            .context("cannot list the alarms")?;
        let raised = list
            .alarms()
            .iter()
            .filter(|alarm| alarm.alarm() == AlarmType::Nospace);
        Ok(raised.map(|alarm| alarm.member_id()).collect())
    }

    pub async fn clear_space_alarm(&mut self, raised_by: MemberId) -> anyhow::Result<()> {
        let mut options = AlarmOptions::new();
        options.with_member(raised_by);
        let clear = self
            .0
            .alarm(AlarmAction::Deactivate, AlarmType::Nospace, Some(options));
        call(REQUEST_TIMEOUT, clear).await.map(drop)
    }

    /// Returns all members, the new one included.
    pub async fn add_learner(&mut self, peer_url: &str) -> anyhow::Result<Vec<Member>> {
        let add = self
            .0
            .member_add([peer_url], Some(MemberAddOptions::new().with_is_learner()));
        Ok(call(REQUEST_TIMEOUT, add)
            .await
            .context("cannot add a member")?
            .member_list()
            .to_vec())
    }

    /// etcd refuses until the learner has caught up.
    pub async fn promote(&mut self, learner: MemberId) -> anyhow::Result<()> {
        call(REQUEST_TIMEOUT, self.0.member_promote(learner))
            .await
            .map(drop)
            .context("cannot promote a member")
    }

    pub async fn remove(&mut self, member: MemberId) -> anyhow::Result<()> {
        call(REQUEST_TIMEOUT, self.0.member_remove(member))
            .await
            .map(drop)
            .context("cannot remove a member")
    }

    /// Up to `revision`, or else to the member's newest.
    pub async fn hash(&mut self, revision: Option<i64>) -> anyhow::Result<Hash> {
        let answer = call(HASH_TIMEOUT, self.0.hash_kv(revision.unwrap_or(0))).await;
        let answer = answer.context("cannot ask for a hash")?;
        let revision = revision
            .or(answer.header().map(|header| header.revision()))
            .context("no revision")?;
        Ok(Hash {
            revision,
            compacted: answer.compact_version(),
            value: answer.hash(),
        })
    }

    /// The member's keys from `first` to before `end` that have not changed after `revision`.
    pub async fn fingerprints(
        &mut self,
        first: &[u8],
        end: &[u8],
        revision: u64,
    ) -> anyhow::Result<Vec<(Vec<u8>, Fingerprint)>> {
        let options = GetOptions::new()
            .with_range(end)
            .with_max_mod_revision(revision.try_into()?)
            .with_serializable();
        let mut client = self.0.kv_client().max_decoding_message_size(MAX_PAGE_BYTES);
        let page = call(REQUEST_TIMEOUT, client.get(first, Some(options)))
            .await
            .context("cannot read its keys")?;
        let fingerprint = |record: &KeyValue| {
            let numbers = [
                record.create_revision(),
                record.mod_revision(),
                record.version(),
                record.lease(),
            ];
            (
                record.key().into(),
                Fingerprint::new(numbers, record.value()),
            )
        };
        Ok(page.kvs().iter().map(fingerprint).collect())
    }

    /// Writes the member's database and its checksum, and fails unless the two agree.
    pub async fn snapshot(&mut self, output: impl Write) -> anyhow::Result<()> {
        let mut stream = call(REQUEST_TIMEOUT, self.0.snapshot())
            .await
            .context("cannot ask for a snapshot")?;
        let mut output = Verified::new(output);
        while let Some(part) = call(REQUEST_TIMEOUT, stream.message())
            .await
            .context("the snapshot broke off")?
        {
            output
                .write_all(part.blob())
                .context("cannot write the snapshot")?;
        }
        output.finish()
    }

    async fn read(&mut self, options: GetOptions) -> anyhow::Result<u64> {
        let read = self.0.get("health", Some(options.with_count_only()));
        let answer = call(REQUEST_TIMEOUT, read)
            .await
            .context("cannot read from it")?;
        Ok(answer
            .header()
            .context("no revision")?
            .revision()
            .unsigned_abs())
    }
}

async fn call<T>(
    limit: Duration,
    request: impl Future<Output = Result<T, etcd_client::Error>>,
) -> anyhow::Result<T> {
    let answer = tokio::time::timeout(limit, request)
        .await
        .map_err(|_| anyhow!("no answer within {limit:?}"))?;
    answer.map_err(explain)
}

/// etcd-client's own text dumps whole structures, and hides the causes.
pub(crate) fn explain(error: etcd_client::Error) -> anyhow::Error {
    match error {
        etcd_client::Error::GRpcStatus(status) => match std::error::Error::source(&status) {
            Some(cause) => anyhow!(describe(cause)),
            None => anyhow!("{} ({:?})", status.message(), status.code()),
        },
        etcd_client::Error::TransportError(error) => error.into(),
        other => other.into(),
    }
}
