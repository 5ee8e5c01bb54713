//! One cluster of an upgrade, as a pass finds it.

use hostplane_api::hosted_cluster::{
    ReleaseImage, SCOPE, UpdateState, VersionStatus, VersionUpdate, control_plane_namespace,
};
use hostplane_api::upgrade::Spec;
use hostplane_engine::events::{self, Severity};
use hostplane_engine::{Blocked, Live, Namespace, Patch, kinds};
use hostplane_release::Release;
use serde::{Deserialize, Serialize};

pub struct Turn<'a> {
    pub home: Namespace<'a>,
    /// The ClusterUpgrade.
    pub upgrade: &'a Live,
    pub spec: &'a Spec,
    pub release: Release,
    pub hosted: Live<HostedCluster>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HostedCluster {
    pub spec: WithRelease,
    pub status: HostedClusterStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WithRelease {
    pub release: Image,
    pub control_plane_release: Image,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Image {
    pub image: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HostedClusterStatus {
    pub version: VersionStatus,
}

/// The minor version and the patch. A distribution's suffix orders nothing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Numbers(pub u32, pub u32);

impl Numbers {
    pub fn of(version: &str) -> Option<Self> {
        let mut numbers = version.split(['.', '-', '+']).skip(1);
        Some(Self(
            numbers.next()?.parse().ok()?,
            numbers.next()?.parse().ok()?,
        ))
    }
}

impl<'a> Turn<'a> {
    pub fn observe(
        home: Namespace<'a>,
        upgrade: &'a Live,
        spec: &'a Spec,
        cluster: &str,
    ) -> Result<Self, Blocked> {
        let release = spec.release.image.parse();
        let release =
            release.map_err(|error| Blocked::invalid(error).about("spec.release.image"))?;
        let Some(hosted) = home.get::<HostedCluster>(&kinds::HOSTED_CLUSTER.named(cluster)) else {
            // The cache may be behind the command that has just made it.
            return Err(Blocked::waiting("such a HostedCluster"));
        };
        let scopes = [hosted.annotation(SCOPE), upgrade.annotation(SCOPE)];
        if hosted.is_being_deleted() {
            return Err(Blocked::invalid("it is being deleted"));
        } else if scopes[0].unwrap_or_default() != scopes[1].unwrap_or_default() {
            return Err(Blocked::invalid(format!(
                "its {SCOPE} is not the upgrade's"
            )));
        }
        Ok(Self {
            home,
            upgrade,
            spec,
            release,
            hosted,
        })
    }

    /// The name of the control plane's namespace, which may be another cluster's.
    pub fn inside(&self) -> String {
        control_plane_namespace(self.home.name, self.hosted.name())
    }

    pub fn target(&self) -> Option<Numbers> {
        Numbers::of(self.release.version())
    }

    /// The last rollout that every pod has had.
    pub fn completed(&self) -> Option<&VersionUpdate> {
        let mut history = self.hosted.status.version.history.iter();
        history.find(|update| update.state == UpdateState::Completed)
    }

    /// Whether the HostedCluster's spec has the release already.
    pub fn is_release_set(&self) -> bool {
        self.hosted.spec.release.image == self.spec.release.image
    }

    /// For the HostedCluster or one of its pools. It fails if that has changed since it was checked.
    pub async fn set_release<V>(&self, object: &Live<V>) -> Result<(), Blocked> {
        #[derive(Serialize)]
        struct Fields<'a> {
            release: &'a ReleaseImage,
        }
        let release = &self.spec.release;
        let mut object: Live = Live::new(object.kind(), object.json().clone());
        let patch = Patch::new().spec(&Fields { release });
        self.home.update(&mut object, &patch).await?;
        let note = format!(
            "{} has set the release to {}",
            self.upgrade.id(),
            release.image
        );
        events::publish(self.home, &object, Severity::Normal, "Upgrading", &note).await;
        Ok(())
    }
}

/// What the first of these conditions that is False says.
pub fn complaint<V>(object: &Live<V>, names: &[&str]) -> Option<String> {
    let mut found = names.iter().filter_map(|name| object.condition(name));
    let found = found.find(|condition| condition.is_false())?;
    Some(if found.message.is_empty() {
        found.reason
    } else {
        found.message
    })
}
