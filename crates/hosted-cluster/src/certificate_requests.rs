//! Signs the client certificates that `hostplane kubeconfig` asks for.
//!
//! They come from the administrator's authority, so `rotate admin` revokes them. Only a holder of the
//! administrator's present key gets one, who can already act as anybody in that guest.

use std::time::Duration;

use anyhow::{Context, ensure};
use hostplane_api::access::{
    CERTIFICATE, CertificateRequest, NAME_PREFIX, PROOF, REFUSAL, REQUEST, SECRET_TYPE,
};
use hostplane_api::hypershift;
use hostplane_control_plane::certificates::{ADMIN_CLIENT, ADMIN_SIGNER};
use hostplane_control_plane::recipes::x509::credential;
use hostplane_control_plane::tenancy;
use hostplane_engine::events::{self, Severity};
use hostplane_engine::{
    Cluster, Data, Live, ObjectId, Patch, Reconciler, Subject, Watch, conditions, kinds,
};
use hostplane_pki::{Authority, Leaf, Usage, proves_possession};
use hostplane_release::Profile;
use hostplane_runtime::describe;
use serde::Deserialize;

use crate::{namespace, profile, views};

/// A command deletes its request. One that was killed cannot.
const ABANDONED_AFTER: Duration = Duration::from_mins(10);

pub struct CertificateRequests {
    pub scope: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Secret {
    r#type: String,
}

impl Reconciler for CertificateRequests {
    const NAME: &'static str = "certificaterequest";

    fn watches(&self) -> Vec<Watch> {
        use kinds::{CONTROL_PLANE, HOSTED_CLUSTER, NAMESPACE, SECRET};
        [SECRET, HOSTED_CLUSTER, NAMESPACE, CONTROL_PLANE]
            .map(Watch::all)
            .into()
    }

    fn affected(&self, _: &Cluster, changed: &Live) -> Vec<Subject> {
        Vec::from_iter(self.starts_from(&changed.id()).then(|| changed.subject()))
    }

    fn starts_from(&self, object: &ObjectId) -> bool {
        object.kind == kinds::SECRET && object.name.starts_with(NAME_PREFIX)
    }

    async fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let home = cluster.namespace(&subject.namespace);
        let secret = home.get::<Secret>(&kinds::SECRET.named(&subject.name));
        let Some(mut secret) = secret.filter(|secret| secret.r#type == SECRET_TYPE) else {
            return Ok(None);
        };
        let age = conditions::now().duration_since(secret.created_at().unwrap_or_default());
        let age = Duration::try_from(age).unwrap_or_default();
        if age >= ABANDONED_AFTER {
            return home.delete(&secret).await.map(|()| None);
        }
        let (due, entries) = (Some(ABANDONED_AFTER - age), secret.data());
        let is_open = !entries.contains_key(CERTIFICATE) && !entries.contains_key(REFUSAL);
        let request = entries.get(REQUEST).filter(|_| is_open);
        let request = request.and_then(|text| serde_json::from_slice(text).ok());
        let Some(request): Option<CertificateRequest> = request else {
            return Ok(due);
        };
        let hosted = home.get(&kinds::HOSTED_CLUSTER.named(&request.cluster));
        let Some(hosted) = hosted.filter(|hosted| views::scope(hosted) == self.scope) else {
            return Ok(due);
        };

        let signed = sign(cluster, &hosted, &request, &entries);
        let answer = match &signed {
            Ok(certificate) => (CERTIFICATE.into(), certificate.clone().into()),
            Err(error) => (REFUSAL.into(), describe(&**error).into()),
        };
        let answer = Patch::new().data(kinds::SECRET, &[answer].into());
        home.update(&mut secret, &answer).await?;
        if let Ok(certificate) = signed {
            let (user, groups) = (request.user, request.groups);
            let expires = hostplane_pki::expiry(&certificate)?;
            let note = format!(
                "user {user:?} has a certificate until {expires}, in the groups {groups:?}"
            );
            events::publish(home, &hosted, Severity::Normal, "NewCertificate", &note).await;
        }
        Ok(due)
    }
}

/// `entries` are those of the request's Secret.
fn sign(
    cluster: &Cluster,
    hosted: &Live,
    request: &CertificateRequest,
    entries: &Data,
) -> anyhow::Result<String> {
    request.check()?;
    let inner = namespace::name(&hosted.subject());
    let inner = cluster.namespace(&inner);
    let control_plane: Live = inner
        .get(&kinds::CONTROL_PLANE.named(hosted.name()))
        .filter(|_| tenancy::belongs_to(inner, &hosted.subject()))
        .context("the cluster has no control plane")?;
    ensure!(
        profile::of_control_plane(&control_plane) == Profile::Kubernetes,
        "an OpenShift cluster could not revoke it"
    );
    let own_pki = hypershift!("disable-pki-reconciliation");
    ensure!(
        control_plane.annotation(own_pki).is_none(),
        "the cluster's certificates are yours, by the annotation {own_pki}"
    );

    let read = |id: ObjectId, names| {
        let secret: Live = inner.get(&id).unwrap_or_default();
        credential(&secret.data(), names).with_context(|| format!("{id} is unusable"))
    };
    let admin = read(ADMIN_CLIENT.id(), ADMIN_CLIENT.entries)?;
    let authority = Authority::load(read(ADMIN_SIGNER.id(), ADMIN_SIGNER.entries)?)?;
    let entry = |name: &str| entries.get(name).map_or(&[][..], Vec::as_slice);
    // In a rotation the authority changes first. The revoked key must get nothing from the new one.
    ensure!(
        authority.has_signed(&admin.certificate)
            && proves_possession(entry(PROOF), admin.key.as_bytes(), entry(REQUEST)),
        "the request was not made with the present admin kubeconfig; run the command again"
    );
    let leaf = Leaf {
        organizations: request.groups.clone(),
        ..Leaf::new(&request.user, "", Usage::Client)
    };
    let (lifetime, now) = (request.lifetime(), conditions::now());
    Ok(authority.certify(&leaf, &request.public_key, lifetime, now)?)
}
