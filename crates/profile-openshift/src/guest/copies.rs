//! Authorities, credentials and settings that go from the control plane into the guest.

use hostplane_api::hypershift;
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::{CONFIG_NAMESPACE, Guest, MANAGED_NAMESPACE, Plan, Want, kinds};
use crate::component::Planned;
use crate::config::PULL_SECRET;

pub const MIRRORED: &str = hypershift!("mirrored-config");
const KUBELET_CONFIG: &str = hypershift!("kubeletconfig-config");
const OWNER: &str = "openshift.io/owning-component";
const CONTROLLER_MANAGER: &str = "openshift-controller-manager";

pub fn bundle(name: &str, pem: &str, owner: &str) -> Want {
    Want::files(
        kinds::CONFIG_MAP,
        MANAGED_NAMESPACE,
        name,
        &[("ca-bundle.crt", pem.as_bytes())],
    )
    .annotate(OWNER, owner)
}

pub fn authorities(guest: &Guest, plan: &mut Plan) -> Planned {
    let signer = &guest.facts.cluster_signer_ca;
    let entries = [("tls.crt", signer.as_bytes())];
    plan.wants.extend([
        bundle("kubelet-serving-ca", signer, "kube-controller-manager"),
        Want::files(
            kinds::SECRET,
            "openshift-kube-apiserver-operator",
            "kube-control-plane-signer",
            &entries,
        )
        .annotate(OWNER, "kube-apiserver"),
        Want::new(
            kinds::CONFIG_MAP,
            CONTROLLER_MANAGER,
            "openshift-service-ca",
        )
        .annotate("service.beta.openshift.io/inject-cabundle", "true"),
    ]);
    Ok(())
}

pub fn trust_bundles(guest: &Guest, plan: &mut Plan) -> Planned {
    const FOR_BUILDS: &str = "openshift-user-ca";
    let of_proxy = guest.field("configuration.proxy.trustedCA.name").text();
    let of_registries = guest
        .field("configuration.image.additionalTrustedCA.name")
        .text();
    let of_user = if guest.field("additionalTrustBundle").is_null() {
        ""
    } else {
        "user-ca-bundle"
    };
    let named = [of_user, of_registries, of_proxy];
    if of_proxy.is_empty() {
        plan.add(Want::new(kinds::CONFIG_MAP, CONTROLLER_MANAGER, FOR_BUILDS).unwanted_if(true));
    }
    // The guest's Proxy has the former name until this pass rewrites it.
    let proxy = guest.singleton(kinds::PROXY);
    let former = proxy["spec"]["trustedCA"]["name"].text();
    if !former.is_empty() && !named.contains(&former) {
        plan.add(Want::new(kinds::CONFIG_MAP, CONFIG_NAMESPACE, former).unwanted_if(true));
    }
    for name in named.into_iter().filter(|name| !name.is_empty()) {
        let Some(source) = plan.awaits(guest.source(&kinds::CONFIG_MAP.named(name))) else {
            continue;
        };
        plan.add(Want::copy(
            kinds::CONFIG_MAP,
            CONFIG_NAMESPACE,
            name,
            &source,
        ));
        if name == of_proxy {
            plan.add(Want::copy(
                kinds::CONFIG_MAP,
                CONTROLLER_MANAGER,
                FOR_BUILDS,
                &source,
            ));
        }
    }
    Ok(())
}

pub fn pull_secret(guest: &Guest, plan: &mut Plan) -> Planned {
    let source = guest.source(&kinds::SECRET.named(PULL_SECRET))?;
    let is_the_guests = guest
        .annotation(hypershift!("ensureexists-pullsecret-reconcile"))
        .is_some();
    plan.wants
        .extend([CONFIG_NAMESPACE, "openshift"].map(|namespace| {
            match is_the_guests {
                true => Want::new(kinds::SECRET, namespace, PULL_SECRET)
                    .first(json!({ "type": source["type"] }))
                    .defaults(json!({ "data": source["data"] })),
                false => Want::copy(kinds::SECRET, namespace, PULL_SECRET, &source),
            }
        }));
    Ok(())
}

/// What the console needs to log users in with the first external provider.
pub fn oidc(guest: &Guest, plan: &mut Plan) -> Planned {
    let provider = &guest.field("configuration.authentication.oidcProviders")[0];
    let authority = (
        kinds::CONFIG_MAP,
        &provider["issuer"]["issuerCertificateAuthority"],
        "ca-bundle.crt",
    );
    let secrets = provider["oidcClients"]
        .items()
        .iter()
        .map(|client| (kinds::SECRET, &client["clientSecret"], "clientSecret"));
    for (kind, reference, key) in std::iter::once(authority)
        .chain(secrets)
        .filter(|_| !guest.has_oauth())
    {
        let Some(name) = reference["name"].as_str().filter(|name| !name.is_empty()) else {
            continue;
        };
        let Some(source) = plan.awaits(guest.source(&kind.named(name))) else {
            continue;
        };
        // There the guest's administrator supplies the real one.
        if !(guest.is_managed_azure()
            && source.annotation(hypershift!("hosted-cluster-sourced")) == Some("true"))
        {
            plan.add(
                Want::new(kind, CONFIG_NAMESPACE, name)
                    .holding(json!({ "data": { key: source["data"][key] } })),
            );
        }
    }
    Ok(())
}

/// For operators in the guest that need to know how a pool's kubelets are set up.
pub fn kubelet_configs(guest: &Guest, plan: &mut Plan) -> Planned {
    let is_one = |config_map: &Value| config_map.label(KUBELET_CONFIG) == Some("true");
    let sources: Vec<_> = guest
        .live
        .list(kinds::CONFIG_MAP)
        .into_iter()
        .filter(is_one)
        .collect();
    let copies = guest.inside.list(MANAGED_NAMESPACE, kinds::CONFIG_MAP);
    for copy in copies.iter().filter(|copy| is_one(copy)) {
        // A copy is immutable, so one that is out of date has to go first.
        if sources
            .iter()
            .all(|source| source.name() != copy.name() || source["data"] != copy["data"])
        {
            plan.add(
                Want::new(kinds::CONFIG_MAP, MANAGED_NAMESPACE, copy.name()).unwanted_if(true),
            );
        }
    }
    plan.wants.extend(sources.iter().map(|source| {
        Want::copy(kinds::CONFIG_MAP, MANAGED_NAMESPACE, source.name(), source)
            .holding(json!({ "immutable": true }))
            .label(KUBELET_CONFIG, "true")
            .label(MIRRORED, "true")
            .label(
                hypershift!("nodePool"),
                source.label(hypershift!("nodePool")).unwrap_or_default(),
            )
    }));
    Ok(())
}
