//! The last step of a rotation, which is inside the guest. It begins once every API server has the new key.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use hostplane_api::upkeep::{ADMIN_REVOKED, SECRETS_ENCRYPTED, rotated};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Cluster, Live, Patch, Reconciler, RequestError, Subject, Watch, kinds};
use hostplane_release::Profile;
use kube::api::{Api, DynamicObject, ListParams};
use tokio::time::timeout;

use crate::context::{Context, Permit};
use crate::controller::{GuestController, whole_guest};
use crate::extensions::withdraw_former_authorities;
use crate::names::SYSTEM_NAMESPACE;

const PAGE_SIZE: u32 = 250;
const POD_POLL: Duration = Duration::from_secs(10);
const REQUEST_LIMIT: Duration = Duration::from_secs(30);

pub struct Rotations(Arc<Context>);

impl GuestController for Rotations {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(_: &Context, changed: &Live) -> Vec<Subject> {
        whole_guest(
            changed.kind() == kinds::CONTROL_PLANE
                || changed.kind() == kinds::CONFIG_MAP && changed.name() == rotated::CONFIG_MAP,
        )
    }
}

impl Reconciler for Rotations {
    const NAME: &'static str = "rotations";

    /// For a pass at the start, once the guest answers.
    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::NAMESPACE)]
    }

    fn affected(&self, _: &Cluster, changed: &Live) -> Vec<Subject> {
        whole_guest(changed.name() == SYSTEM_NAMESPACE)
    }

    async fn reconcile(&self, _: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        if let Permit::Withheld(remaining) = self.0.permit() {
            return Ok(remaining);
        }
        let told = self
            .0
            .home()
            .get(&kinds::CONFIG_MAP.named(rotated::CONFIG_MAP));
        let outcome = self.finish(told.unwrap_or_default()).await;
        self.0.status.report_outcome(Self::NAME, outcome)
    }
}

impl Rotations {
    /// The entries of `told` say what every API server has loaded. Each is answered by an annotation.
    async fn finish(&self, mut told: Live) -> anyhow::Result<Option<Duration>> {
        let home = self.0.home();
        if let Some(request) = told.entry_text(rotated::ADMIN) {
            withdraw_former_authorities(&self.0)
                .await
                .context("cannot withdraw the former authority")?;
            let message =
                format!("nothing trusts the administrators from before request {request}");
            self.0
                .status
                .set_condition(ADMIN_REVOKED, Finding::as_expected(message));
            home.update(
                &mut told,
                &Patch::new().annotation(rotated::REVOKED, &*request),
            )
            .await?;
        }
        if let Some(question) = told.entry_text(rotated::RETIRING)
            && told.annotation(rotated::REWRITTEN) != Some(&question)
        {
            if self.has_former_api_server().await? {
                return Ok(Some(POD_POLL));
            }
            self.rewrite_secrets()
                .await
                .context("cannot encrypt the Secrets anew")?;
            home.update(
                &mut told,
                &Patch::new().annotation(rotated::REWRITTEN, &*question),
            )
            .await?;
        }
        if let Some(key) = told.entry_text(rotated::ENCRYPTION_KEY) {
            self.encrypt_anew(&mut told, &key)
                .await
                .context("cannot encrypt the Secrets anew")?;
        }
        Ok(None)
    }

    /// One that is shutting down still writes with its old key. OpenShift's operator does not watch pods.
    async fn has_former_api_server(&self) -> anyhow::Result<bool> {
        if self.0.profile != Profile::OpenShift {
            return Ok(false);
        }
        let pods: Vec<Live> = self.0.home().fetch_all(kinds::POD).await?;
        Ok(pods
            .iter()
            .any(|pod| pod.label("app") == Some("kube-apiserver") && pod.is_being_deleted()))
    }

    async fn encrypt_anew(&self, told: &mut Live, key: &str) -> anyhow::Result<()> {
        let (status, restore) = (&self.0.status, told.entry_text(rotated::RESTORE));
        let since = restore
            .as_ref()
            .map(|restore| format!("since restore {restore}, "));
        let since = since.unwrap_or_default();
        let done = Finding::as_expected(format!("{since}every Secret is encrypted with {key}"));
        let answer = Patch::new()
            .annotation(rotated::ENCRYPTED_WITH, key)
            .annotation(rotated::ENCRYPTED_SINCE, restore.as_deref());
        // After a conflict on the answer, only the answer is sent again.
        let was_done_here = status.read().conditions.get(SECRETS_ENCRYPTED) == Some(&done);
        if !answer.holds_in(told) && !was_done_here {
            let message = format!("encrypting the Secrets with {key}");
            status.set_condition(
                SECRETS_ENCRYPTED,
                Finding::new(false, "Encrypting", message),
            );
            self.rewrite_secrets().await?;
        }
        status.set_condition(SECRETS_ENCRYPTED, done);
        self.0.home().update(told, &answer).await
    }

    async fn rewrite_secrets(&self) -> anyhow::Result<()> {
        let (secrets, mut faults) = (self.list_secrets().await?, Vec::new());
        for secret in &secrets {
            let namespace = self.0.uncached_guest.namespace(&secret.namespace);
            match namespace
                .reencrypt(&kinds::SECRET.named(&secret.name))
                .await
            {
                // One that a webhook refuses must not keep the others under the old key.
                Err(RequestError::Refused { message, .. }) => {
                    faults.push(format!("Secret {secret}: {message}"))
                }
                outcome => outcome?,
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

    /// Their names alone, and all before the first write, since a list can be continued only for minutes.
    async fn list_secrets(&self) -> anyhow::Result<Vec<Subject>> {
        let all = Api::<DynamicObject>::all_with(
            self.0.uncached_guest.client(),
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
