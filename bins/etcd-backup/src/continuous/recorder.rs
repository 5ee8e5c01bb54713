//! Follows etcd, and cuts its changes into pieces.

use std::collections::VecDeque;
use std::fs::File;
use std::time::Duration;

use anyhow::{Context, anyhow};
use futures::StreamExt;
use hostplane_api::continuous_backup::Trouble;
use hostplane_backup::continuous::{Mark, Piece, Recording, TOLERANCE};
use hostplane_etcd::snapshot::LEAST_JUMP;
use hostplane_etcd::{Connection, Dialer, Gone};
use hostplane_runtime::describe;
use jiff::Timestamp;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep, timeout};

use super::objects::Objects;
use super::report::Reporter;
use super::{Follower, keeper};

/// After this, another member is tried.
const ANSWER_LIMIT: Duration = Duration::from_secs(4);
/// The same for a member that answers reads, and tells of no change.
const SILENCE_LIMIT: Duration = Duration::from_secs(30);
const RECONNECT_AFTER: Duration = Duration::from_millis(500);
/// etcd's certificates are read again after a failure, but no more often than this.
const CERTIFICATES_KEPT: Duration = Duration::from_secs(15);
/// While the store is behind, a piece grows up to this.
const LARGEST_PIECE_BYTES: u64 = 1 << 30;

pub struct Finished {
    pub piece: Piece,
    pub file: File,
}

pub struct Recorder<'a> {
    follower: &'a Follower<'a>,
    reporter: &'a Reporter,
    objects: &'a Objects,
    pieces: Sender<Finished>,
    /// `None` while there is no chain to go on with.
    recording: Option<Recording>,
    cut_at: Instant,
    marked_at: Instant,
    dialer: Option<(Dialer, Instant)>,
}

/// etcd's side has failed, and nothing that was recorded is lost.
struct Interruption(anyhow::Error);

impl<'a> Recorder<'a> {
    /// `end` is where the stored changes end.
    pub fn new(
        follower: &'a Follower<'a>,
        reporter: &'a Reporter,
        objects: &'a Objects,
        pieces: Sender<Finished>,
        end: Option<Piece>,
    ) -> anyhow::Result<Self> {
        let now = Instant::now();
        let recording = end
            .map(|end| begin(follower, end.last, end.to))
            .transpose()?;
        Ok(Self {
            follower,
            reporter,
            objects,
            pieces,
            recording,
            cut_at: now,
            marked_at: now,
            dialer: None,
        })
    }

    /// Returns only if a piece cannot be written. The next process then goes on from the last that was stored.
    pub async fn record(&mut self) -> anyhow::Result<()> {
        loop {
            let Interruption(error) = match self.connect().await {
                Ok((connection, now)) => self.follow(connection, now).await?,
                Err(error) => Interruption(error),
            };
            self.cut().await?;
            if error.is::<Gone>() {
                self.reporter.note_gap(&describe(&*error));
                self.recording = None;
            } else if self.marked_at.elapsed() > TOLERANCE.unsigned_abs() {
                self.reporter
                    .set(Trouble::ChangesUnavailable, describe(&*error));
            }
            sleep(RECONNECT_AFTER).await;
        }
    }

    /// Hands over what it has.
    pub async fn finish(mut self) -> anyhow::Result<()> {
        self.cut().await
    }

    async fn connect(&mut self) -> anyhow::Result<(Connection, Mark)> {
        let hosted = &self.follower.hosted;
        let is_fresh = |(_, read_at): &(Dialer, Instant)| read_at.elapsed() < CERTIFICATES_KEPT;
        if !self.dialer.as_ref().is_some_and(is_fresh) {
            match (
                timeout(ANSWER_LIMIT, hosted.dialer()).await,
                &mut self.dialer,
            ) {
                (Ok(Ok(dialer)), known) => *known = Some((dialer, Instant::now())),
                (Ok(Err(error)), None) => return Err(error),
                // etcd may well run while the management cluster's API does not.
                (_, known) => known
                    .iter_mut()
                    .for_each(|(_, read_at)| *read_at = Instant::now()),
            }
        }
        let (dialer, _) = self
            .dialer
            .as_ref()
            .context("cannot read etcd's certificates")?;
        let open = timeout(
            ANSWER_LIMIT,
            Connection::open(dialer, &hosted.flags.etcd_endpoint),
        );
        let mut connection = open.await.map_err(|_| silence())??;
        let now = next_mark(&mut connection).await?;
        Ok((connection, now))
    }

    async fn follow(
        &mut self,
        mut connection: Connection,
        now: Mark,
    ) -> anyhow::Result<Interruption> {
        // Otherwise a restore has replaced the data, or was taken back.
        let goes_on = |recording: &Recording| {
            (0..LEAST_JUMP).contains(&now.revision.wrapping_sub(recording.piece().last))
        };
        if !self.recording.as_ref().is_some_and(goes_on) {
            tracing::info!(revision = now.revision, "beginning anew");
            let mut recording = begin(self.follower, now.revision, now.time())?;
            recording.add_mark(now)?;
            self.recording = Some(recording);
            // The snapshot waits for this piece.
            self.cut().await?;
        }
        let mut changes = match connection
            .changes_after(self.recording()?.piece().last)
            .await
        {
            Ok(changes) => changes,
            Err(error) => return Ok(Interruption(error)),
        };
        let mut marks = std::pin::pin!(futures::stream::unfold(
            connection,
            async |mut connection| { Some((next_mark(&mut connection).await, connection)) }
        ));
        let (mut ahead, mut moved_at) = (VecDeque::from([now]), Instant::now());
        loop {
            tokio::select! {
                batch = changes.next() => match batch {
                    Ok(batch) => {
                        let recording = self.recording()?;
                        batch.into_iter().try_for_each(|change| recording.add_change(change))?;
                        moved_at = Instant::now();
                    }
                    Err(error) => return Ok(Interruption(error)),
                },
                Some(mark) = marks.next() => match mark {
                    Ok(mark) => ahead.push_back(mark),
                    Err(error) => return Ok(Interruption(error)),
                },
            }
            let reached = self.recording()?.piece().last;
            while let Some(mark) = ahead.pop_front_if(|mark| mark.revision <= reached) {
                self.add_mark(mark).await?;
                moved_at = Instant::now();
            }
            if moved_at.elapsed() > SILENCE_LIMIT {
                return Ok(Interruption(anyhow!(
                    "etcd has told of no change for {SILENCE_LIMIT:?}"
                )));
            } else if self.is_due()? {
                self.cut().await?;
            }
        }
    }

    async fn add_mark(&mut self, mark: Mark) -> anyhow::Result<()> {
        let since = mark.time().duration_since(self.recording()?.piece().to);
        if since < -TOLERANCE {
            let problem = "the clock of this pod's node is behind the changes that are stored";
            self.reporter.set(Trouble::ChangesUnavailable, problem);
        } else if since > TOLERANCE {
            // A piece's name promises all the time between its marks.
            self.cut().await?;
        }
        if since.is_positive() {
            let objects = self.objects.news();
            let recording = self.recording()?;
            objects.map_or(Ok(()), |contents| recording.add_objects(&contents))?;
            recording.add_mark(mark)?;
            self.marked_at = Instant::now();
            self.reporter.clear(Trouble::ChangesUnavailable);
        }
        Ok(())
    }

    fn is_due(&mut self) -> anyhow::Result<bool> {
        let bytes = self.recording()?.bytes()?;
        let is_ripe = self.cut_at.elapsed() >= self.follower.flags.store_every
            || bytes >= keeper::USUAL_BYTES;
        let is_store_free = self.pieces.capacity() == self.pieces.max_capacity();
        Ok(is_ripe && is_store_free || bytes >= LARGEST_PIECE_BYTES)
    }

    /// If this is cancelled, the piece stays as it was.
    async fn cut(&mut self) -> anyhow::Result<()> {
        let Some(recording) = self.recording.as_mut().filter(|one| !one.is_empty()) else {
            return Ok(());
        };
        let place = self.pieces.reserve().await?;
        let next = begin(self.follower, recording.piece().last, recording.piece().to)?;
        let (piece, file) = std::mem::replace(recording, next).finish()?;
        place.send(Finished { piece, file });
        self.cut_at = Instant::now();
        Ok(())
    }

    fn recording(&mut self) -> anyhow::Result<&mut Recording> {
        self.recording.as_mut().context("no piece is open")
    }
}

fn begin(follower: &Follower, after: u64, marked: Timestamp) -> anyhow::Result<Recording> {
    let Follower { hosted, series, .. } = follower;
    Recording::new(hosted.flags.folder(), &hosted.key, series, after, marked)
}

/// Reads the revision as the next second begins. An answer that comes in a later one says nothing.
async fn next_mark(connection: &mut Connection) -> anyhow::Result<Mark> {
    loop {
        let fraction =
            Duration::from_nanos(Timestamp::now().subsec_nanosecond().unsigned_abs().into());
        sleep(Duration::from_secs(1) - fraction).await;
        let unix_second = Timestamp::now().as_second();
        let revision = timeout(ANSWER_LIMIT, connection.revision()).await;
        let revision = revision.map_err(|_| silence())??;
        if Timestamp::now().as_second() == unix_second {
            return Ok(Mark {
                unix_second,
                revision,
            });
        }
    }
}

fn silence() -> anyhow::Error {
    anyhow!("etcd gave no answer within {ANSWER_LIMIT:?}")
}
