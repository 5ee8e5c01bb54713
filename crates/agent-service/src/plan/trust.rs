//! The user's mirror, and on OpenShift the authorities that the service trusts.

use hostplane_engine::object::Fields;
use hostplane_engine::{Manifest, ObjectId, kinds};
use hostplane_pki::bundle;
use serde_json::json;

use super::Plan;
use crate::context::Context;
use crate::mirror::{self, REGISTRIES_ENTRY};
use crate::names::{
    BACKUP_LABEL, BUNDLE_ENTRY, CLUSTER_BUNDLE, INGRESS_AUTHORITY, INGRESS_AUTHORITY_NAMESPACE,
    TRUSTED_BUNDLE, agent_install,
};
use crate::problem::Reason;

pub const MIRROR: &str = "mirror";
pub const INGRESS: &str = "ingress-authority";
pub const BUNDLE: &str = "trusted-bundle";

#[derive(Default)]
pub struct Trust {
    pub mirrored_hosts: Vec<String>,
    pub bundle: String,
}

pub fn plan(context: &Context, plan: &mut Plan) -> Trust {
    let mut trust = Trust::default();
    if let Some(id) = context.config.mirror() {
        let component = plan.component(MIRROR, Reason::DEPLOYMENT);
        match read_mirror(context, &id) {
            Ok((hosts, labels)) => {
                trust.mirrored_hosts = hosts;
                component.objects.extend(labels.map(Into::into));
            }
            Err(awaited) => component.wait_for(format!("{id} of spec.mirrorRegistryRef {awaited}")),
        }
    }
    if context.settings.is_openshift {
        copy_ingress_authority(context, plan);
        trust.bundle = unite_bundles(context, plan);
    }
    trust
}

fn read_mirror(
    context: &Context,
    id: &ObjectId,
) -> Result<(Vec<String>, Option<Manifest>), String> {
    let live = context.live(id).ok_or("to exist")?;
    let text = live["data"][REGISTRIES_ENTRY]
        .as_str()
        .ok_or(format!("to have {REGISTRIES_ENTRY}"))?;
    let hosts = mirror::hosts(text)
        .map_err(|fault| format!("to have a valid {REGISTRIES_ENTRY}: {fault}"))?;
    if let Some(authorities) = context.text(id, BUNDLE_ENTRY) {
        let is_usable =
            bundle::united(&[authorities]).is_ok_and(|united| bundle::check(&united).is_ok());
        is_usable
            .then_some(())
            .ok_or(format!("to have only PEM certificates in {BUNDLE_ENTRY}"))?;
    }
    // With the uid, this cannot bring back a ConfigMap that has just been deleted.
    let labels = json!({ BACKUP_LABEL: "true", agent_install!("watch"): "true" });
    let labelled = Manifest::new(
        id.kind,
        &id.name,
        json!({ "metadata": { "uid": live.uid(), "labels": labels } }),
    );
    Ok((
        hosts,
        (!live.uid().is_empty()).then(|| labelled.shared().ownerless()),
    ))
}

fn copy_ingress_authority(context: &Context, plan: &mut Plan) {
    let component = plan.component(INGRESS, Reason::INGRESS_AUTHORITY);
    match context
        .observed
        .ingress_authority
        .as_ref()
        .filter(|source| source["data"].is_object())
    {
        Some(source) => component.add(Manifest::new(
            kinds::CONFIG_MAP,
            INGRESS_AUTHORITY,
            json!({ "data": source["data"] }),
        )),
        None => component.wait_for(format!(
            "ConfigMap {INGRESS_AUTHORITY} in namespace {INGRESS_AUTHORITY_NAMESPACE}"
        )),
    }
}

fn unite_bundles(context: &Context, plan: &mut Plan) -> String {
    let request = json!({ "metadata": { "labels": { "config.openshift.io/inject-trusted-cabundle": "true" } } });
    plan.add(
        "cluster-bundle",
        Reason::CONFIG,
        Manifest::new(kinds::CONFIG_MAP, CLUSTER_BUNDLE, request).shared(),
    );

    let needs = plan.present(&[MIRROR]);
    let component = plan.component(BUNDLE, Reason::CONFIG);
    component.needs = needs;
    let source = kinds::CONFIG_MAP.named(CLUSTER_BUNDLE);
    let of_mirror = context
        .config
        .mirror()
        .and_then(|id| context.text(&id, BUNDLE_ENTRY))
        .unwrap_or_default();
    match context
        .text(&source, BUNDLE_ENTRY)
        .and_then(|injected| bundle::united(&[injected, of_mirror]).ok())
    {
        Some(united) => {
            component.add(Manifest::new(
                kinds::CONFIG_MAP,
                TRUSTED_BUNDLE,
                json!({ "data": { BUNDLE_ENTRY: united } }),
            ));
            united
        }
        None => {
            component.wait_for(format!("OpenShift to put PEM certificates into {source}"));
            String::new()
        }
    }
}
