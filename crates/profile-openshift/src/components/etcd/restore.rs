//! Whether a snapshot is still to be restored, and the condition that says how far that is.

use anyhow::ensure;
use hostplane_api::views::{self, Terminated};
use hostplane_engine::conditions::Finding;
use hostplane_engine::kinds;

use url::Url;

use super::pod::RESTORER;
use super::{NAME, members};
use crate::component::Parts;
use crate::components::spec::unless_empty;
use crate::config::Config;

pub const CONDITION: &str = "EtcdSnapshotRestored";
const FIELD: &str = "spec.etcd.managed.storage.restoreSnapshotURL";

/// Once it has been restored, never again: the URL expires, and the snapshot gets ever older.
pub fn pending<'a>(config: &'a Config, parts: &mut Parts) -> anyhow::Result<Option<&'a str>> {
    let urls = &config.spec.etcd.managed.storage.restore_snapshot_url;
    let mut urls = urls.iter().filter(|url| !url.is_empty());
    let Some(url) = urls.next() else {
        return Ok(None);
    };
    if config.object.holds(CONDITION) {
        parts.findings.push((CONDITION, restored()));
        return Ok(None);
    }
    // A signed URL is a credential, so no message quotes it.
    ensure!(urls.next().is_none(), "{FIELD}: expected one URL");
    let is_http = Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    ensure!(is_http, "{FIELD}: expected an http or https URL");
    parts
        .findings
        .extend(progress(config).map(|finding| (CONDITION, finding)));
    Ok(Some(url))
}

fn restored() -> Finding {
    Finding::as_expected("Each member has restored the snapshot, or has data from before")
}

fn progress(config: &Config) -> Option<Finding> {
    let (mut count, mut finished) = (0, 0);
    for member in members(config) {
        count += 1;
        let pod = config
            .live
            .get::<views::Pod>(&kinds::POD.named(&member))
            .unwrap_or_default();
        let mut containers = pod.status.init_container_statuses.iter();
        let restorer = containers.find(|container| container.name == RESTORER);
        match restorer.and_then(|restorer| restorer.last_end()) {
            Some(end) if end.exit_code == 0 => finished += 1,
            Some(end) => return Some(failure(&member, end)),
            None => {}
        }
    }
    let set = config
        .live
        .get::<views::Scale>(&kinds::STATEFUL_SET.named(NAME))?;
    (finished == count && set.status.ready_replicas == count).then(restored)
}

fn failure(pod: &str, end: &Terminated) -> Finding {
    let reason = unless_empty(&end.reason).unwrap_or("Error");
    let message = format!(
        "{RESTORER} of Pod {pod} ended with code {}; its log says why",
        end.exit_code
    );
    Finding::new(false, reason.to_owned(), message)
}
