//! `hostplane status`.

use hostplane_api::fields::ALL_APPLIED;
use hostplane_api::guest::{ADD_ONS_AVAILABLE, MANIFESTS_APPLIED};
use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_api::succession::Keys;
use hostplane_api::upgrade::Step;
use hostplane_api::upkeep::{
    ADDRESSES_MOVED, BACKUP_KEY_SAVED, ETCD_DATA_COMPLETE, ETCD_HAS_ROOM, ETCD_UP_TO_DATE,
    ETCD_VOLUMES_RESIZED, HIBERNATED, RELEASE_KNOWN, SECRETS_ENCRYPTED, UP_TO_DATE,
};
use hostplane_api::views::Component;
use hostplane_api::workers::{NODE_ADDRESSES_VALID, NodeHealth};
use hostplane_engine::readiness::READY;
use hostplane_engine::{Live, Subject, kinds, to_json};
use hostplane_release::Release;
use hostplane_runtime::describe;
use serde::Serialize;

use crate::management::{Management, refusal};
use crate::options::Options;
use crate::output;
use crate::state::{self, Phase, State};
use crate::views::{Cluster, Pool, cluster_of};

const CONTROL_PLANE: &str = "control plane";
/// Parts that show only while their condition is False.
const CONCERNS: [(&str, &str); 15] = [
    ("settings without effect", ALL_APPLIED),
    ("add-ons", ADD_ONS_AVAILABLE),
    ("update", UP_TO_DATE),
    ("release", RELEASE_KNOWN),
    ("version of etcd", ETCD_UP_TO_DATE),
    ("room in etcd", ETCD_HAS_ROOM),
    ("volumes of etcd", ETCD_VOLUMES_RESIZED),
    ("new authorities", Keys::Authorities.condition()),
    ("new signing key", Keys::SigningKey.condition()),
    ("new address", ADDRESSES_MOVED),
    ("encryption of Secrets", SECRETS_ENCRYPTED),
    ("recovery", ETCD_DATA_COMPLETE),
    ("backups", "BackupSucceeded"),
    (
        "continuous backup",
        hostplane_api::continuous_backup::CONDITION,
    ),
    ("key of the backups", BACKUP_KEY_SAVED),
];

/// Show the parts of a cluster, and what each waits for
#[derive(clap::Args)]
pub struct Flags {
    /// The HostedCluster
    name: String,
    #[command(flatten)]
    options: Options,
}

#[derive(Serialize)]
struct Part {
    /// What sort of part it is.
    kind: &'static str,
    name: String,
    #[serde(flatten)]
    state: State,
    #[serde(skip_serializing_if = "String::is_empty")]
    version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    endpoint: String,
    /// Of Nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    machines: Option<String>,
    parts: Vec<Part>,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    crate::execute(async {
        let tree = survey(&flags.options.connect().await?, &flags.name).await?;
        if let Some(format) = flags.options.output {
            return format.print(&to_json(&tree));
        }
        let mut rows = Vec::new();
        tree.draw("", "", &mut rows);
        output::print(&output::table(&rows))
    })
}

/// A part that cannot be read says why, since a user may have rights in one namespace alone.
async fn survey(management: &Management, name: &str) -> anyhow::Result<Part> {
    let cluster = management.get(&kinds::HOSTED_CLUSTER.named(name)).await?;
    let unreadable = |kind, error: anyhow::Error| {
        vec![Part::new(
            kind,
            "",
            State::new(Phase::Unknown, describe(&*error)),
        )]
    };
    let mut parts = inside(management, &cluster)
        .await
        .unwrap_or_else(|error| unreadable(CONTROL_PLANE, error));
    parts.extend(
        pools(management, name)
            .await
            .unwrap_or_else(|error| unreadable("pool", error)),
    );
    parts.extend(upgrade(management, &cluster).await);
    for (kind, condition) in CONCERNS {
        let state =
            state::complaint(&cluster, condition).map(|why| State::new(Phase::Waiting, why));
        parts.extend(state.map(|state| Part::new(kind, "", state)));
    }
    let overlap = cluster
        .condition(ADDRESSES_MOVED)
        .filter(|one| one.is_true() && !one.message.is_empty());
    parts.extend(
        overlap.map(|one| Part::new("former address", "", State::new(Phase::Ready, one.message))),
    );
    Ok(Part {
        version: state::version(&cluster),
        endpoint: state::endpoint(&cluster),
        parts,
        ..Part::new("cluster", name, State::of_cluster(&cluster))
    })
}

async fn inside(management: &Management, cluster: &Live) -> anyhow::Result<Vec<Part>> {
    let namespace = management.inside(cluster.name());
    let found = match management
        .find(&namespace, &kinds::CONTROL_PLANE.named(cluster.name()))
        .await
    {
        // An owner sees what the HostedCluster repeats.
        Err(error) if refusal(&error) == Some(403) => {
            return Ok(with_guest(
                Part::new(CONTROL_PLANE, &namespace, State::of_cluster(cluster)),
                cluster,
            ));
        }
        found => found?,
    };
    // Another cluster's name can lead to the same namespace.
    let is_its = |object: &Live| {
        object.annotation(CLUSTER).and_then(Subject::parse) == Some(cluster.subject())
    };
    let Some(object) = found.filter(is_its) else {
        let state = match cluster.is_being_deleted() {
            true => State::new(Phase::Deleting, "it is gone"),
            false => State::new(Phase::Waiting, "it has not been created"),
        };
        return Ok(vec![Part::new(CONTROL_PLANE, &namespace, state)]);
    };
    // Each component would only say that it has no pod.
    if object.holds(HIBERNATED) {
        let state = State::of_cluster(&object);
        return Ok(vec![Part::new(CONTROL_PLANE, &namespace, state)]);
    }
    let component = |object: &Live| Part {
        version: object
            .view::<Component>()
            .status
            .version
            .unwrap_or_default(),
        ..Part::new("component", object.name(), State::of_component(object))
    };
    let components = management
        .list(&namespace, kinds::COMPONENT)
        .await?
        .iter()
        .map(component)
        .collect();
    let control_plane = Part {
        parts: components,
        ..Part::new(CONTROL_PLANE, &namespace, State::of_cluster(&object))
    };
    Ok(with_guest(control_plane, &object))
}

fn with_guest(control_plane: Part, object: &Live) -> Vec<Part> {
    let guest = State::of_condition(object, "GuestConfigured");
    let unreported = || {
        State::new(
            Phase::Unknown,
            "hosted-cluster-config-operator has not reported",
        )
    };
    let connection =
        State::of_condition(object, "DataPlaneConnectionAvailable").unwrap_or_else(unreported);
    let unready =
        state::complaint(object, NodeHealth::CONDITION).map(|why| State::new(Phase::Waiting, why));
    // It comes first, since it can be why a Node is not Ready.
    let misplaced =
        state::complaint(object, NODE_ADDRESSES_VALID).map(|why| State::new(Phase::Degraded, why));
    let count = object.view::<Cluster>().status.node_count;
    let nodes = Part {
        count,
        ..Part::new("nodes", "", misplaced.or(unready).unwrap_or(connection))
    };
    let guest = guest.map(|state| Part::new("guest configuration", "", state));
    let manifests = State::of_condition(object, MANIFESTS_APPLIED);
    let manifests = manifests.map(|state| Part::new("manifests", "", state));
    [Some(control_plane), guest, manifests, Some(nodes)]
        .into_iter()
        .flatten()
        .collect()
}

async fn pools(management: &Management, cluster: &str) -> anyhow::Result<Vec<Part>> {
    let part = |pool: &Live| Part {
        version: pool.view::<Pool>().status.version,
        machines: state::machines(pool),
        parts: Vec::from_iter(
            state::complaint(pool, ALL_APPLIED)
                .map(|why| Part::new(CONCERNS[0].0, "", State::new(Phase::Waiting, why))),
        ),
        ..Part::new("pool", pool.name(), State::of_pool(pool))
    };
    let all = management
        .list(&management.namespace, kinds::NODE_POOL)
        .await?;
    Ok(all
        .iter()
        .filter(|pool| cluster_of(pool) == cluster)
        .map(part)
        .collect())
}

/// The upgrade that is under way, or else the last one if that stopped before it was done with this cluster.
async fn upgrade(management: &Management, cluster: &Live) -> Option<Part> {
    // An older installation lacks the kind, and a role of the user's own may lack the right.
    let mut all = crate::upgrade::all(management).await.ok()?;
    let name = cluster.name();
    all.retain(|one| one.concerns(name) && one.created_at() >= cluster.created_at());
    let shown = all
        .iter()
        .find(|one| one.is_under_way_for(name))
        .or(all.last())?;
    let summary = shown.condition(READY).unwrap_or_default().message;
    let state = match (shown.status.of(name), shown.status.phase.has_ended()) {
        (None, _) => State::new(Phase::Waiting, "the operator has not begun"),
        (Some(own), _) if own.step == Step::Done => return None,
        (Some(own), false) => {
            State::new(Phase::Waiting, format!("{:?}: {}", own.step, own.message))
        }
        (Some(own), true) if own.step == Step::Failed => State::new(Phase::Degraded, &own.message),
        (Some(own), true) => State::new(
            Phase::Degraded,
            format!("{}, since the upgrade stopped: {summary}", own.message),
        ),
    };
    let release = shown.spec.as_ref()?.release.image.parse::<Release>();
    Some(Part {
        version: release
            .map(|release| release.version().into())
            .unwrap_or_default(),
        ..Part::new("upgrade", shown.name(), state)
    })
}

impl Part {
    fn new(kind: &'static str, name: &str, state: State) -> Self {
        let (version, endpoint, count, machines, parts) = Default::default();
        Self {
            kind,
            name: name.into(),
            state,
            version,
            endpoint,
            count,
            machines,
            parts,
        }
    }

    /// `branch` goes before this part, and `indent` before those under it.
    fn draw(&self, branch: &str, indent: &str, rows: &mut Vec<Vec<String>>) {
        let title = match (self.kind, self.count) {
            ("component", _) => self.name.clone(),
            (kind, Some(count)) => format!("{kind}: {count}"),
            (kind, None) => format!("{kind} {}", self.name),
        };
        let machines = self
            .machines
            .as_ref()
            .map(|machines| format!("{machines} available"))
            .unwrap_or_default();
        let notes = [&self.endpoint, &machines, &self.state.message].map(String::as_str);
        let notes: Vec<_> = notes.into_iter().filter(|note| !note.is_empty()).collect();
        rows.push(vec![
            format!("{branch}{title}"),
            format!("{:?}", self.state.phase),
            self.version.clone(),
            notes.join("; "),
        ]);
        for (index, part) in self.parts.iter().enumerate() {
            let (fork, below) = if index + 1 == self.parts.len() {
                ("└─ ", "   ")
            } else {
                ("├─ ", "│  ")
            };
            part.draw(
                &format!("{indent}{fork}"),
                &format!("{indent}{below}"),
                rows,
            );
        }
    }
}
