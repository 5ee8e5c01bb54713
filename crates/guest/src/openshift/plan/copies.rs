//! Authorities, credentials and settings that go from the control plane into the guest.

use hostplane_api::control_plane::LocalReference;
use hostplane_api::hypershift;
use hostplane_api::workers::NODE_POOL;
use hostplane_engine::{Desired, Live, Patch};
use hostplane_profile_openshift::shared::PULL_SECRET;
use serde::Serialize;

use super::desired::{DesiredExt, Entries, SecretType, copy, entry, files, ours};
use super::input::Guest;
use super::output::Plan;
use crate::kinds;
use crate::names::{CONFIG_NAMESPACE, MANAGED_NAMESPACE};
use crate::openshift::api::ProxyFields;

pub const MIRRORED: &str = hypershift!("mirrored-config");
const KUBELET_CONFIG: &str = hypershift!("kubeletconfig-config");
const OWNER: &str = "openshift.io/owning-component";
const CONTROLLER_MANAGER: &str = "openshift-controller-manager";

#[derive(Serialize)]
struct Immutable {
    immutable: bool,
}

/// A ConfigMap of authorities, for [`MANAGED_NAMESPACE`].
pub fn bundle(name: &str, pem: &str, owner: &str) -> Desired {
    files(
        kinds::CONFIG_MAP,
        name,
        &[("ca-bundle.crt", pem.as_bytes())],
    )
    .annotation(OWNER, owner)
}

fn absent(name: &str) -> Desired {
    Desired::absent(kinds::CONFIG_MAP.named(name))
}

pub fn authorities(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    let signer = &guest.facts.cluster_signer_ca;
    plan.add_in(
        MANAGED_NAMESPACE,
        bundle("kubelet-serving-ca", signer, "kube-controller-manager"),
    );
    let secret = files(
        kinds::SECRET,
        "kube-control-plane-signer",
        &[("tls.crt", signer.as_bytes())],
    );
    plan.add_in(
        "openshift-kube-apiserver-operator",
        secret.annotation(OWNER, "kube-apiserver"),
    );
    let injected = ours(kinds::CONFIG_MAP, "openshift-service-ca");
    plan.add_in(
        CONTROLLER_MANAGER,
        injected.annotation("service.beta.openshift.io/inject-cabundle", "true"),
    );
    Ok(())
}

pub fn trust_bundles(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    const FOR_BUILDS: &str = "openshift-user-ca";
    let configuration = &guest.spec.configuration;
    let of_proxy = configuration.proxy.trusted_ca.get();
    let of_registries = configuration.image.additional_trusted_ca.get();
    let of_user = guest
        .spec
        .additional_trust_bundle
        .as_ref()
        .map(|_| "user-ca-bundle");
    let named = [of_user, of_registries, of_proxy];
    if of_proxy.is_none() {
        plan.add_in(CONTROLLER_MANAGER, absent(FOR_BUILDS));
    }
    // The guest's Proxy has the former name until this pass rewrites it.
    let proxy: ProxyFields = guest.singleton_spec(kinds::PROXY);
    if let Some(former) = proxy
        .trusted_ca
        .get()
        .filter(|former| !named.contains(&Some(former)))
    {
        plan.add_in(CONFIG_NAMESPACE, absent(former));
    }
    for name in named.into_iter().flatten() {
        let Some(source) = plan.awaits(guest.source(&kinds::CONFIG_MAP.named(name))) else {
            continue;
        };
        plan.add_in(CONFIG_NAMESPACE, copy(name, &source));
        if Some(name) == of_proxy {
            plan.add_in(CONTROLLER_MANAGER, copy(FOR_BUILDS, &source));
        }
    }
    Ok(())
}

pub fn pull_secret(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    let source = guest.source(&kinds::SECRET.named(PULL_SECRET))?;
    let desired = match guest.annotation(hypershift!("ensureexists-pullsecret-reconcile")) {
        // It is the guest's to change.
        Some(_) => ours(kinds::SECRET, PULL_SECRET)
            .at_creation(Patch::of(&source.view::<SecretType>()))
            .defaults(Patch::of(&source.view::<Entries>())),
        None => copy(PULL_SECRET, &source),
    };
    plan.add_in(CONFIG_NAMESPACE, desired.clone());
    plan.add_in("openshift", desired);
    Ok(())
}

/// What the console needs to log users in with the first external provider.
pub fn oidc(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    let authentication = guest
        .spec
        .configuration
        .authentication
        .as_ref()
        .filter(|_| !guest.has_oauth());
    let Some(provider) = authentication.and_then(|section| section.oidc_providers.first()) else {
        return Ok(());
    };
    let issuer = provider.issuer.iter();
    let authority = issuer.map(|issuer| {
        (
            kinds::CONFIG_MAP,
            &issuer.issuer_certificate_authority,
            "ca-bundle.crt",
        )
    });
    let clients = provider.oidc_clients.iter();
    let secrets = clients.map(|client| (kinds::SECRET, &client.client_secret, "clientSecret"));
    for (kind, reference, key) in authority.chain(secrets) {
        let Some(name) = reference.as_ref().and_then(LocalReference::get) else {
            continue;
        };
        let Some(source) = plan.awaits(guest.source(&kind.named(name))) else {
            continue;
        };
        // There the guest's administrator supplies the real one.
        if !(guest.is_managed_azure()
            && source.annotation(hypershift!("hosted-cluster-sourced")) == Some("true"))
        {
            let copied = entry(key, source.view::<Entries>().value(key));
            plan.add_in(CONFIG_NAMESPACE, ours(kind, name).always(copied));
        }
    }
    Ok(())
}

/// For operators in the guest that need to know how a pool's kubelets are set up.
pub fn kubelet_configs(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    let is_one = |config_map: &Live| config_map.label(KUBELET_CONFIG) == Some("true");
    let mut sources = guest.live.list(kinds::CONFIG_MAP);
    sources.retain(is_one);
    let copies = guest.inside.objects(MANAGED_NAMESPACE, kinds::CONFIG_MAP);
    for present in copies.into_iter().filter(is_one) {
        let is_its_source = |source: &Live| {
            source.name() == present.name() && source.view::<Entries>() == present.view()
        };
        // A copy is immutable, so one that is out of date has to go first.
        if !sources.iter().any(is_its_source) {
            plan.add_in(MANAGED_NAMESPACE, absent(present.name()));
        }
    }
    for source in &sources {
        let desired = copy(source.name(), source)
            .always(Patch::of(&Immutable { immutable: true }))
            .label(KUBELET_CONFIG, "true")
            .label(MIRRORED, "true")
            .label(NODE_POOL, source.label(NODE_POOL).unwrap_or_default());
        plan.add_in(MANAGED_NAMESPACE, desired);
    }
    Ok(())
}
