//! A backup's keys and node ports. The command leaves them in a Secret of the restore's name.

use anyhow::{Context, ensure};
use hostplane_api::hypershift;
use hostplane_api::restore::name;
use hostplane_api::upkeep::{DECRYPTION_KEY, ESTABLISHED_KEYS};
use hostplane_backup::{Contents, Identity, Key, kind_of};
use hostplane_control_plane::node_ports;
use hostplane_engine::object::{Fields, data, encode_data};
use hostplane_engine::{Data, Namespace, ObjectId, RequestError, hash, kinds, patch};
use serde_json::{Value, json};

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
    Ok(data(
        id.kind,
        &namespace
            .get(id)
            .with_context(|| format!("waiting for {id}"))?,
    ))
}

fn read(namespace: Namespace, id: &ObjectId) -> anyhow::Result<Identity> {
    Identity::from_entries(&entries(namespace, id)?).with_context(|| id.to_string())
}

pub(crate) fn backup_key(namespace: Namespace, number: u64) -> anyhow::Result<String> {
    Ok(Key::from_entries(&entries(namespace, &given(number))?)?.to_text())
}

/// Whether the backup is of an earlier cluster of the same name.
pub(crate) fn replaces_keys(namespace: Namespace, number: u64) -> anyhow::Result<bool> {
    Ok(read(namespace, &given(number))?
        .is_contradicted(|name| namespace.get(&kinds::SECRET.named(name))))
}

/// The operator starts and stops no pod of a cluster that has lost a key. The inner error says why one cannot come back.
pub(crate) async fn return_lost_keys(
    namespace: Namespace<'_>,
    control_plane: &Value,
    number: u64,
) -> anyhow::Result<Result<(), String>> {
    let (saved, is_other) = (
        read(namespace, &given(number))?,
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
        return Ok(Err(format!(
            "the cluster has lost Secret {name}, which this backup lacks; {advice}"
        )));
    }
    // What the user had put beside them may have gone the same way.
    for object in saved.objects.iter().filter(|_| !lost.is_empty()) {
        if !namespace.has(&kind_of(object).named(object.name())) {
            namespace.create(kind_of(object), object.clone()).await?;
        }
    }
    Ok(Ok(()))
}

/// Call this while no pod runs. It returns what could not be had.
pub(crate) async fn take_on(namespace: Namespace<'_>, number: u64) -> anyhow::Result<Vec<String>> {
    let (saved, id) = (read(namespace, &given(number))?, former(number));
    if !namespace.has(&id) {
        // No owner, so that it outlasts any way of deleting the restore; the mark keeps it out of backups.
        let metadata =
            json!({ "name": id.name, "annotations": { hypershift!("desired-state-hash"): "" } });
        let entries = encode_data(id.kind, &saved.counterpart(namespace).into_entries()?.0);
        namespace
            .create(id.kind, json!({ "metadata": metadata, "data": entries }))
            .await?;
    }
    let before = read(namespace, &id)?;
    if is_other(&saved, &before) {
        replace_keys(namespace, &saved).await?;
    }
    // The cluster goes on encrypting with its own key, and reads the snapshot's Secrets with these.
    let present = before.encryption_keys();
    for key in saved
        .encryption_keys()
        .iter()
        .filter(|key| !present.contains(key))
    {
        let id = kinds::SECRET.named(format!("{DECRYPTION_KEY}{}", hash::of_text(&key.name)));
        if !namespace.has(&id) {
            namespace
                .create(
                    id.kind,
                    json!({ "metadata": { "name": id.name }, "data": { "key": key.secret } }),
                )
                .await?;
        }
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
    if before.is_contradicted(|name| namespace.get(&kinds::SECRET.named(name))) {
        replace_keys(namespace, &before).await?;
    }
    move_ports(namespace, &before).await
}

pub(crate) async fn remove_secrets(namespace: Namespace<'_>, number: u64) -> anyhow::Result<()> {
    for secret in [given(number), former(number)]
        .iter()
        .filter_map(|id| namespace.get(id))
        .collect::<Vec<_>>()
    {
        patch::delete(namespace, kinds::SECRET, &secret).await?;
    }
    Ok(())
}

fn is_other(saved: &Identity, before: &Identity) -> bool {
    saved.is_contradicted(|name| {
        before
            .objects
            .iter()
            .find(|key| key.name() == name)
            .cloned()
    })
}

/// Those that tell one cluster from another go last, so that an attempt that is cut off is seen to be unfinished.
async fn replace_keys(namespace: Namespace<'_>, identity: &Identity) -> anyhow::Result<()> {
    let mut objects: Vec<_> = identity.exclusive().collect();
    objects.sort_by_key(|object| identity.is_lasting(object));
    for object in objects {
        let (kind, live) = (
            kind_of(object),
            namespace.get(&kind_of(object).named(object.name())),
        );
        match live {
            Some(live) => drop(
                patch::converge(namespace, kind, &live, &json!({ "data": object["data"] })).await?,
            ),
            None => drop(namespace.create(kind, object.clone()).await?),
        }
    }
    Ok(())
}

async fn move_ports(namespace: Namespace<'_>, identity: &Identity) -> anyhow::Result<Vec<String>> {
    let (mut refusals, mut has_moved) = (Vec::new(), false);
    for (name, port) in identity.services.iter().filter_map(|one| {
        node_ports::of_service(&hostplane_engine::Live::new(kinds::SERVICE, one.clone()))
    }) {
        let live = namespace
            .get(&kinds::SERVICE.named(&name))
            .unwrap_or_default();
        let Some((_, present)) =
            node_ports::of_service(&hostplane_engine::Live::new(kinds::SERVICE, live.clone()))
                .filter(|(_, present)| *present != port)
        else {
            continue;
        };
        let mut ports = live["spec"]["ports"].clone();
        ports[0]["nodePort"] = port.into();
        match namespace.patch(kinds::SERVICE, &live, json!({ "spec": { "ports": ports } })).await {
            Err(RequestError::Refused { code: 422, .. }) => refusals.push(format!(
                "node port {port} is taken, so Service {name} stays on {present}, and its clients need that port"
            )),
            outcome => has_moved |= outcome.map(|_| true)?,
        }
    }
    // A pass over the control plane that began earlier may move one back.
    ensure!(!has_moved, "moving the node ports");
    Ok(refusals)
}
