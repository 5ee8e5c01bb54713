//! A backup's keys and node ports. The command leaves them in a Secret of the restore's name.

use anyhow::{Context, ensure};
use hostplane_api::hypershift;
use hostplane_api::restore::name;
use hostplane_api::succession::RECORD;
use hostplane_api::upkeep::ESTABLISHED_KEYS;
use hostplane_api::views::Service;
use hostplane_backup::{Contents, Identity, Key, Saved};
use hostplane_control_plane::controller::lifecycle;
use hostplane_control_plane::node_ports;
use hostplane_engine::{
    Blocked, Data, Live, Manifest, Namespace, ObjectId, Patch, RequestError, kinds,
};
use hostplane_release::Profile;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::encryption;

/// The entries of that Secret, and the names of the user's own objects that did not fit in.
pub fn secret_entries(contents: &Contents, key: &Key) -> anyhow::Result<(Data, Vec<String>)> {
    let (mut entries, left_out) = Identity::of(contents).into_entries()?;
    entries.extend(key.to_entries());
    Ok((entries, left_out))
}

fn given(number: u64) -> ObjectId {
    kinds::SECRET.named(name(number))
}

/// What the cluster had in their place.
fn former(number: u64) -> ObjectId {
    kinds::SECRET.named(format!("{}-former", name(number)))
}

fn entries(namespace: Namespace, id: &ObjectId) -> anyhow::Result<Data> {
    let secret = namespace.get::<()>(id);
    Ok(secret.ok_or_else(|| Blocked::waiting(id))?.data())
}

/// Whether the namespace has the keys of another cluster than `identity`.
fn is_foreign_to(namespace: Namespace, identity: &Identity) -> bool {
    identity.is_contradicted(|name| entries(namespace, &kinds::SECRET.named(name)).ok())
}

fn read(namespace: Namespace, id: &ObjectId) -> anyhow::Result<Identity> {
    Identity::from_entries(&entries(namespace, id)?).with_context(|| id.to_string())
}

pub(crate) fn of_backup(namespace: Namespace, number: u64) -> anyhow::Result<Identity> {
    read(namespace, &given(number))
}

pub(crate) fn backup_key(namespace: Namespace, number: u64) -> anyhow::Result<String> {
    Ok(Key::from_entries(&entries(namespace, &given(number))?)?.to_text())
}

/// Whether the backup is of an earlier cluster of the same name.
pub(crate) fn replaces_keys(namespace: Namespace, number: u64) -> anyhow::Result<bool> {
    Ok(is_foreign_to(namespace, &of_backup(namespace, number)?))
}

/// The operator starts and stops no pod of a cluster that has lost a key. If one cannot come back, the restore is invalid.
pub(crate) async fn return_lost_keys(
    namespace: Namespace<'_>,
    control_plane: &Live,
    number: u64,
) -> Result<(), Blocked> {
    let (saved, is_other) = (
        of_backup(namespace, number)?,
        replaces_keys(namespace, number)?,
    );
    let established = control_plane
        .annotation(ESTABLISHED_KEYS)
        .unwrap_or_default()
        .split_terminator(',');
    let lost: Vec<_> = established
        .filter(|name| !namespace.has(&kinds::SECRET.named(*name)))
        .collect();
    if let Some(name) = lost
        .iter()
        .find(|name| is_other || saved.objects.iter().all(|key| key.name() != **name))
    {
        let advice = "take a backup that has it, or delete the cluster and restore without --force";
        return Err(Blocked::invalid(format!(
            "the cluster has lost Secret {name}, which this backup lacks; {advice}"
        )));
    }
    // What the user had put beside them may have gone the same way.
    for object in saved.objects.iter().filter(|_| !lost.is_empty()) {
        let id = object.id();
        if !namespace.has(&id) {
            namespace.create::<()>(object.manifest(id.kind)).await?;
        }
    }
    Ok(())
}

/// Call this while no pod runs. It returns what could not be had.
pub(crate) async fn take_on(
    namespace: Namespace<'_>,
    control_plane: &Live,
    number: u64,
) -> anyhow::Result<Vec<String>> {
    let (saved, id) = (of_backup(namespace, number)?, former(number));
    if !namespace.has(&id) {
        // No owner, so that it outlasts any way of deleting the restore; the mark keeps it out of backups.
        let entries = saved.counterpart(namespace).into_entries()?.0;
        let secret = Manifest::with_data(id.kind, &id.name, &entries)
            .annotation(hypershift!("desired-state-hash"), "");
        namespace.create::<()>(secret).await?;
    }
    let before = read(namespace, &id)?;
    if is_other(&saved, &before) {
        replace_keys(namespace, &saved).await?;
    }
    if lifecycle::profile_of(control_plane) == Profile::Kubernetes {
        encryption::add_keys(namespace, &before.encryption(), saved.encryption()).await?;
    }
    move_ports(namespace, &saved).await
}

/// The reverse. Keys that only decrypt stay.
pub(crate) async fn give_back(
    namespace: Namespace<'_>,
    number: u64,
) -> anyhow::Result<Vec<String>> {
    if !namespace.has(&former(number)) {
        return Ok(Vec::new());
    }
    let before = read(namespace, &former(number))?;
    if is_foreign_to(namespace, &before) {
        replace_keys(namespace, &before).await?;
    }
    move_ports(namespace, &before).await
}

pub(crate) async fn remove_secrets(namespace: Namespace<'_>, number: u64) -> anyhow::Result<()> {
    for secret in [given(number), former(number)]
        .iter()
        .filter_map(|id| namespace.get::<()>(id))
        .collect::<Vec<_>>()
    {
        namespace.delete(&secret).await?;
    }
    Ok(())
}

fn is_other(saved: &Identity, before: &Identity) -> bool {
    saved.is_contradicted(|name| {
        before
            .objects
            .iter()
            .find(|key| key.name() == name)
            .map(Saved::data)
    })
}

/// Those that tell one cluster from another go last, so that an attempt that is cut off is seen to be unfinished.
async fn replace_keys(namespace: Namespace<'_>, identity: &Identity) -> anyhow::Result<()> {
    let mut objects: Vec<_> = identity.exclusive().collect();
    objects.sort_by_key(|object| identity.is_lasting(object));
    for object in objects {
        let id = object.id();
        match namespace.get::<()>(&id) {
            Some(mut live) => {
                let entries = Patch::new()
                    .only_data(id.kind, &object.data(), &live.data())
                    .annotation(RECORD, object.annotation(RECORD));
                namespace.update(&mut live, &entries).await?;
            }
            None => drop(namespace.create::<()>(object.manifest(id.kind)).await?),
        }
    }
    Ok(())
}

/// A Service's ports, which can only be written all together.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Ports {
    spec: PortList,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct PortList {
    ports: Vec<Port>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    #[serde(skip_serializing_if = "Option::is_none")]
    node_port: Option<u16>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

async fn move_ports(namespace: Namespace<'_>, identity: &Identity) -> anyhow::Result<Vec<String>> {
    let (mut refusals, mut has_moved) = (Vec::new(), false);
    for saved in &identity.services {
        let name = saved.name();
        let spec = saved.view::<Service>().spec;
        let first = spec
            .ports
            .first()
            .filter(|_| spec.exposure == hostplane_api::views::ServiceType::NodePort);
        let wanted = first.and_then(|first| first.node_port);
        let live = namespace.get(&kinds::SERVICE.named(name));
        let mut live: Live<Service> = live.unwrap_or_default();
        let present = node_ports::of_service(&live).map(|(_, port)| port);
        let Some((port, present)) = wanted
            .zip(present)
            .filter(|(port, present)| port != present)
        else {
            continue;
        };
        let mut change: Ports = live.view();
        if let Some(first) = change.spec.ports.first_mut() {
            first.node_port = Some(port);
        }
        match namespace.update(&mut live, &Patch::of(&change)).await {
            Err(error) if matches!(error.downcast_ref(), Some(RequestError::Refused { code: 422, .. })) => {
                refusals.push(format!(
                    "node port {port} is taken, so Service {name} stays on {present}, and its clients need that port"
                ))
            }
            outcome => has_moved |= outcome.map(|()| true)?,
        }
    }
    // A pass over the control plane that began earlier may move one back.
    ensure!(!has_moved, "moving the node ports");
    Ok(refusals)
}
