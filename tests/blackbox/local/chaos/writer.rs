//! A client that writes Secrets through the hosted API, and records each write that is acknowledged.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use hostplane_engine::object::Fields;
use hostplane_runtime::kube_client;
use http::Method;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::support::api::Api;
use crate::support::hosted::unique;
use crate::support::wait_for;

const SECRETS: &str = "/api/v1/namespaces/default/secrets";
const PAUSE: Duration = Duration::from_millis(100);
/// After this, the write is given up and the next takes a new connection.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub struct Toll {
    pub acknowledged: usize,
    pub lost: usize,
    /// The longest time without an acknowledged write.
    pub outage: Duration,
}

#[derive(Default)]
struct Record {
    acknowledged: Vec<(String, Instant)>,
    /// An outage counts only from here.
    excused_until: Option<Instant>,
    /// Writes between these two were meant to be undone.
    undone: (Option<Instant>, Option<Instant>),
}

pub struct Writer {
    series: String,
    kubeconfig: PathBuf,
    record: Arc<Mutex<Record>>,
    stops: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    /// Returns once writes succeed.
    pub fn start(kubeconfig: &Path) -> Self {
        let series = format!("writes-{}-{}", std::process::id(), unique());
        let (record, stops) = (
            Arc::<Mutex<Record>>::default(),
            Arc::<AtomicBool>::default(),
        );
        let shared = (
            kubeconfig.to_owned(),
            series.clone(),
            record.clone(),
            stops.clone(),
        );
        let thread = std::thread::spawn(move || {
            let (kubeconfig, series, record, stops) = shared;
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap();
            runtime.block_on(write(&kubeconfig, &series, &record, &stops));
        });
        let writer = Self {
            series,
            kubeconfig: kubeconfig.into(),
            record,
            stops,
            thread: Some(thread),
        };
        writer.await_writes();
        writer
    }

    /// Waits for ten more.
    pub fn await_writes(&self) {
        let count = || self.record.lock().unwrap().acknowledged.len();
        let before = count();
        crate::support::wait_until("acknowledged writes", || count() >= before + 10);
    }

    pub fn excuse_outage_so_far(&self) {
        self.excuse_outage_for(Duration::ZERO);
    }

    /// An outage counts only once that much more time has passed.
    pub fn excuse_outage_for(&self, wait: Duration) {
        self.record.lock().unwrap().excused_until = Some(Instant::now() + wait);
    }

    /// The writes of so long ago and since are to be undone, or may be.
    pub fn expect_undoing_since(&self, age: Duration) {
        self.record.lock().unwrap().undone.0 = Some(Instant::now() - age);
    }

    /// Call this before a backup begins, or once a restore that is to be undone has stopped the API servers.
    pub fn expect_undoing(&self) {
        self.expect_undoing_since(Duration::ZERO);
    }

    /// Call this once that backup is restored.
    pub fn expect_no_more_undoing(&self) {
        self.record.lock().unwrap().undone.1 = Some(Instant::now());
    }

    /// Call this if that restore has not come about.
    pub fn expect_no_undoing(&self) {
        self.record.lock().unwrap().undone = (None, None);
    }

    pub fn finish(mut self) -> Toll {
        self.await_writes();
        self.stops.store(true, Ordering::Relaxed);
        self.thread.take().unwrap().join().unwrap();

        // Listing a Secret decrypts it.
        let (api, path) = (
            Api::new(&self.kubeconfig),
            format!("{SECRETS}?labelSelector=series%3D{}", self.series),
        );
        let list = wait_for("the list of writes", || {
            api.send(Method::GET, &path, &Value::Null).ok()
        });
        let present: BTreeSet<_> = list["items"].items().iter().map(Fields::name).collect();
        let _ = api.send(Method::DELETE, &path, &Value::Null);

        let Record {
            acknowledged,
            excused_until,
            undone: (from, to),
        } = &*self.record.lock().unwrap();
        let must_stay = |time: &Instant| {
            from.is_none_or(|from| *time < from) || to.is_some_and(|to| *time > to)
        };
        let gaps = acknowledged.windows(2).map(|pair| {
            pair[1]
                .1
                .saturating_duration_since(pair[0].1.max(excused_until.unwrap_or(pair[0].1)))
        });
        Toll {
            acknowledged: acknowledged.len(),
            lost: acknowledged
                .iter()
                .filter(|(name, time)| must_stay(time) && !present.contains(name.as_str()))
                .count(),
            outage: gaps.max().unwrap(),
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.stops.store(true, Ordering::Relaxed);
    }
}

async fn write(kubeconfig: &Path, series: &str, record: &Mutex<Record>, stops: &AtomicBool) {
    let mut client = None;
    for number in (0_u32..).take_while(|_| !stops.load(Ordering::Relaxed)) {
        if client.is_none() {
            client = kube_client::from_file(kubeconfig, "writer").await.ok();
        }
        let name = format!("{series}-{number}");
        let secret = json!({ "metadata": { "name": name, "labels": { "series": series } }, "stringData": { "value": name } });
        let request = http::Request::post(SECRETS)
            .header("content-type", "application/json")
            .body(secret.to_string().into_bytes());
        if let Some(connected) = &client
            && let Ok(Ok(_)) = timeout(PATIENCE, connected.request_text(request.unwrap())).await
        {
            record
                .lock()
                .unwrap()
                .acknowledged
                .push((name, Instant::now()));
        } else {
            client = None;
        }
        sleep(PAUSE).await;
    }
}
