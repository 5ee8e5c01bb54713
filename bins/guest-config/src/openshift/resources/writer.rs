use std::collections::BTreeMap;

use hostplane_engine::object::Fields;
use hostplane_engine::{Cluster, Namespace, ObjectId, RequestError, hash, patch};
use hostplane_profile_openshift::guest::{Place, Want, kinds};
use hostplane_runtime::describe;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::board::{Concern, Remark};
use crate::context::{Context, MANAGED};

/// Remembers what each write left behind. An API server that fills in defaults then costs one
/// needless write after each start, and not one in each pass.
#[derive(Default)]
pub struct Writer(Mutex<BTreeMap<(Place, String, ObjectId), String>>);

impl Writer {
    pub async fn keep(&self, context: &Context, inside: &Cluster, want: &Want) -> Option<Remark> {
        let cluster = match want.place {
            Place::Guest => inside,
            Place::Management => &context.management,
            Place::Infrastructure => context
                .openshift
                .kubevirt_infra
                .as_ref()
                .unwrap_or(&context.management),
        };
        let (id, namespace) = (&want.id, &want.namespace);
        // cluster-version-operator makes most of them.
        if want.place == Place::Guest
            && !namespace.is_empty()
            && inside
                .root()
                .get(&kinds::NAMESPACE.named(namespace))
                .is_none()
        {
            return (!want.is_unwanted).then(|| {
                Remark::waiting(format!("waiting for the guest's namespace {namespace}"))
            });
        }
        let error = self.write(cluster.namespace(namespace), want).await.err()?;
        Some(match error.downcast_ref() {
            Some(RequestError::Refused {
                code: 404 | 503, ..
            }) => Remark::waiting(format!("waiting for the API of {}", id.kind.name)),
            Some(RequestError::Refused { code: 409, .. }) => {
                Remark(Concern::Note, format!("{id} has just changed"))
            }
            _ => Remark(Concern::Error, format!("{id}: {}", describe(&*error))),
        })
    }

    async fn write(&self, namespace: Namespace<'_>, want: &Want) -> anyhow::Result<()> {
        let (id, kind) = (&want.id, want.id.kind);
        let is_watched = namespace.cluster.has(kind) && want.place != Place::Infrastructure;
        // Of these kinds only labelled objects are watched, so the cache's copy of another may be old.
        let needs_label = want.place == Place::Guest && kinds::BUILT_IN.contains(&kind);
        let is_current =
            |live: &Value| is_watched && (!needs_label || live.label(MANAGED).is_some());
        let live = match namespace.get(id).filter(is_current) {
            None if !want.is_unwanted => namespace.fetch(id).await?,
            cached => cached,
        };
        let secret = || match want.has_secret() {
            true => anyhow::Ok(
                hostplane_pki::random_bytes::<32>()?
                    .map(|byte| format!("{byte:02x}"))
                    .concat(),
            ),
            false => Ok(String::new()),
        };
        let key = (want.place, want.namespace.clone(), id.clone());
        let written = match live {
            None if want.is_unwanted || want.is_foreign => return Ok(()),
            Some(live) if want.is_unwanted => {
                let is_ours = live.label(MANAGED).is_some() || want.place != Place::Guest;
                return if is_ours {
                    patch::delete(namespace, kind, &live).await
                } else {
                    Ok(())
                };
            }
            None => namespace
                .create(kind, want.new_object(&secret()?))
                .await
                .inspect(|_| tracing::info!(object = %id, within = want.namespace, "created"))?,
            Some(live) => {
                let is_settled = self.0.lock().get(&key) == Some(&state(want, &live));
                match if is_settled {
                    None
                } else {
                    want.change(&live, &secret()?)
                } {
                    Some(change) => namespace.patch(kind, &live, change).await.inspect(
                        |_| tracing::info!(object = %id, within = want.namespace, "updated"),
                    )?,
                    None => live,
                }
            }
        };
        self.0.lock().insert(key, state(want, &written));
        if let Some(change) = want
            .status
            .as_ref()
            .and_then(|status| patch::needed(status, &written["status"]))
        {
            namespace.patch_status(kind, &written, change).await?;
        }
        Ok(())
    }
}

/// Changes with the plan, and with all of the object that a plan can set.
fn state(want: &Want, live: &Value) -> String {
    let is_content = |(field, _): &(&String, &Value)| {
        !["apiVersion", "kind", "metadata", "status"].contains(&field.as_str())
    };
    let content: Vec<_> = live
        .as_object()
        .into_iter()
        .flatten()
        .filter(is_content)
        .collect();
    let marks = ["uid", "labels", "annotations"].map(|field| &live["metadata"][field]);
    hash::of_text(json!([want.summary(), marks, content]).to_string())
}
