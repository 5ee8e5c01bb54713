//! The last step of a rotation, which is inside the guest. It begins once every API server has the new key.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use hostplane_api::upkeep::{ADMIN_REVOKED, SECRETS_ENCRYPTED, rotated};
use hostplane_control_plane::certificates::{CA, CLIENT_BUNDLE};
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::Fields;
use hostplane_engine::{Cluster, Kind, Reconciler, Subject, Watch, kinds};
use hostplane_pki::bundle;
use hostplane_release::Profile;
use kube::api::{Api, DynamicObject, ListParams, Patch, PatchParams};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::context::{Context, Permit};
use crate::controllers::{GuestController, whole_guest};
use crate::resources::SYSTEM_NAMESPACE;

const PAGE_SIZE: u32 = 250;
const POD_POLL: Duration = Duration::from_secs(10);
const REQUEST_LIMIT: Duration = Duration::from_secs(30);

pub struct Rotations(Arc<Context>);

impl GuestController for Rotations {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(_: &Context, kind: &'static Kind, object: &Value) -> Vec<Subject> {
        whole_guest(
            kind == kinds::CONTROL_PLANE
                || kind == kinds::CONFIG_MAP && object.name() == rotated::CONFIG_MAP,
        )
    }
}

impl Reconciler for Rotations {
    const NAME: &'static str = "rotations";

    /// For a pass at the start, once the guest answers.
    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::NAMESPACE)]
    }

    fn affected(&self, _: &Cluster, changed: &hostplane_engine::Live) -> Vec<Subject> {
        let object = changed.json();
        whole_guest(object.name() == SYSTEM_NAMESPACE)
    }

    async fn reconcile(&self, guest: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let control_plane = match self.0.permit() {
            Permit::Granted(control_plane) => control_plane,
            Permit::Withheld(remaining) => return Ok(remaining),
        };
        let done = self
            .0
            .home()
            .get(&kinds::CONFIG_MAP.named(rotated::CONFIG_MAP))
            .unwrap_or_default();
        let finish = async {
            if let Some(request) = done["data"][rotated::ADMIN].as_str() {
                self.withdraw_former_authority(guest)
                    .await
                    .context("cannot withdraw the former authority")?;
                let message =
                    format!("nothing trusts the administrators from before request {request}");
                self.0
                    .board
                    .set_condition(ADMIN_REVOKED, Finding::as_expected(message));
            }
            if let Some(question) = done["data"][rotated::RETIRING].as_str()
                && done.annotation(rotated::REWRITTEN) != Some(question)
            {
                if self.has_former_api_server().await? {
                    return Ok(Some(POD_POLL));
                }
                self.rewrite_secrets()
                    .await
                    .context("cannot encrypt the Secrets anew")?;
                let answer =
                    json!({ "metadata": { "annotations": { rotated::REWRITTEN: question } } });
                self.0
                    .home()
                    .patch(kinds::CONFIG_MAP, &done, answer)
                    .await?;
            }
            if let Some(key) = done["data"][rotated::ENCRYPTION_KEY].as_str() {
                self.encrypt_anew(&control_plane, key, done["data"][rotated::RESTORE].as_str())
                    .await
                    .context("cannot encrypt the Secrets anew")?;
            }
            Ok(None)
        };
        self.0.board.post_outcome(Self::NAME, finish.await)
    }
}

impl Rotations {
    /// One that is shutting down still writes with its old key. OpenShift's operator does not watch pods.
    async fn has_former_api_server(&self) -> anyhow::Result<bool> {
        if self.0.profile != Profile::OpenShift {
            return Ok(false);
        }
        let pods = self.0.home().fetch_all(kinds::POD).await?;
        Ok(pods
            .iter()
            .any(|pod| pod.label("app") == Some("kube-apiserver") && pod.is_being_deleted()))
    }

    /// Extension API servers, the scheduler and the controller manager trust this list. Kubernetes only ever adds to it.
    async fn withdraw_former_authority(&self, guest: &Cluster) -> anyhow::Result<()> {
        const ENTRY: &str = "client-ca-file";
        let ours = self
            .0
            .home()
            .get(&CLIENT_BUNDLE.id())
            .with_context(|| format!("{} is missing", CLIENT_BUNDLE.id()))?;
        let ours = bundle::united(&[ours["data"][CA.certificate].text()])?;
        let (unwatched, id) = (
            guest.afresh(),
            kinds::CONFIG_MAP.named("extension-apiserver-authentication"),
        );
        let system = unwatched.namespace(SYSTEM_NAMESPACE);
        if let Some(live) = system.fetch(&id).await?
            && bundle::united(&[&ours, live["data"][ENTRY].text()])? != ours
        {
            system
                .patch(id.kind, &live, json!({ "data": { ENTRY: ours } }))
                .await?;
            tracing::info!(object = %id, "withdrew the former authority");
        }
        Ok(())
    }

    async fn encrypt_anew(
        &self,
        control_plane: &Value,
        key: &str,
        restore: Option<&str>,
    ) -> anyhow::Result<()> {
        let since = restore
            .map(|restore| format!("since restore {restore}, "))
            .unwrap_or_default();
        let done = Finding::as_expected(format!("{since}every Secret is encrypted with {key}"));
        let is_recorded = control_plane
            .condition(SECRETS_ENCRYPTED)
            .is_some_and(|recorded| recorded["message"] == done.message);
        if is_recorded || self.0.board.read().conditions.get(SECRETS_ENCRYPTED) == Some(&done) {
            return Ok(());
        }
        self.0.board.set_condition(
            SECRETS_ENCRYPTED,
            Finding::new(
                false,
                "Encrypting",
                format!("encrypting the Secrets with {key}"),
            ),
        );
        self.rewrite_secrets().await?;
        self.0.board.set_condition(SECRETS_ENCRYPTED, done);
        Ok(())
    }

    /// An empty patch makes the API server write a value again if another key encrypts it.
    async fn rewrite_secrets(&self) -> anyhow::Result<()> {
        let (client, resource) = (
            &self.0.guest_client,
            hostplane_engine::api_resource(kinds::SECRET),
        );
        let (secrets, mut faults) = (self.list_secrets().await?, Vec::new());
        let (query, nothing) = (PatchParams::default(), Patch::Merge(json!({})));
        for Subject { namespace, name } in &secrets {
            let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource);
            match timeout(REQUEST_LIMIT, api.patch_metadata(name, &query, &nothing)).await? {
                Err(kube::Error::Api(status)) if status.code == 404 => {}
                // One that a webhook refuses must not keep the others under the old key.
                Err(kube::Error::Api(status)) => {
                    faults.push(format!("Secret {namespace}/{name}: {}", status.message))
                }
                outcome => drop(outcome?),
            }
        }
        if let Some(first) = faults.first() {
            bail!(
                "{} of {} were refused, such as {first}",
                faults.len(),
                secrets.len()
            );
        }
        tracing::info!(count = secrets.len(), "encrypted the Secrets anew");
        Ok(())
    }

    /// All before the first write, since a list can be continued only for minutes.
    async fn list_secrets(&self) -> anyhow::Result<Vec<Subject>> {
        let all = Api::<DynamicObject>::all_with(
            self.0.guest_client.clone(),
            &hostplane_engine::api_resource(kinds::SECRET),
        );
        let (mut query, mut secrets) = (ListParams::default().limit(PAGE_SIZE), Vec::new());
        loop {
            let page = timeout(REQUEST_LIMIT, all.list_metadata(&query)).await??;
            secrets.extend(page.items.into_iter().filter_map(|secret| {
                Some(Subject {
                    namespace: secret.metadata.namespace?,
                    name: secret.metadata.name?,
                })
            }));
            query.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if query.continue_token.is_none() {
                return Ok(secrets);
            }
        }
    }
}
