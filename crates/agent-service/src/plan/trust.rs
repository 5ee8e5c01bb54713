//! The user's mirror, and on OpenShift the authorities that the service trusts.

use hostplane_engine::{Blocked, Data, Manifest, ObjectId, kinds};
use hostplane_pki::bundle;

use super::Plan;
use crate::context::{Context, Entries};
use crate::mirror::{self, REGISTRIES_ENTRY};
use crate::names::{
    BACKUP_LABEL, BUNDLE_ENTRY, CLUSTER_BUNDLE, INGRESS_AUTHORITY, INGRESS_AUTHORITY_NAMESPACE,
    TRUSTED_BUNDLE, agent_install,
};
use crate::reason::Reason;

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
            Err(awaited) => component.blocked = Some(awaited),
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
) -> Result<(Vec<String>, Option<Manifest>), Blocked> {
    let waiting =
        |what: &str| Blocked::waiting(format!("{id} of spec.mirrorRegistryRef to {what}"));
    let live = context.live(id).ok_or_else(|| waiting("exist"))?;
    let text = live
        .view::<Entries>()
        .data
        .unwrap_or_default()
        .remove(REGISTRIES_ENTRY);
    let text = text.ok_or_else(|| waiting(&format!("have {REGISTRIES_ENTRY}")))?;
    let hosts = mirror::hosts(&text)
        .map_err(|fault| waiting(&format!("have a valid {REGISTRIES_ENTRY}: {fault}")))?;
    if let Some(authorities) = context.text(id, BUNDLE_ENTRY)
        && !bundle::united(&[&authorities]).is_ok_and(|united| bundle::check(&united).is_ok())
    {
        return Err(waiting(&format!(
            "have only PEM certificates in {BUNDLE_ENTRY}"
        )));
    }
    // A placeholder has no uid.
    let labelled = (!live.uid().is_empty()).then(|| {
        Manifest::empty(id.kind, &id.name)
            .label(BACKUP_LABEL, "true")
            .label(agent_install!("watch"), "true")
            .only_for(live)
            .shared()
            .ownerless()
    });
    Ok((hosts, labelled))
}

fn copy_ingress_authority(context: &Context, plan: &mut Plan) {
    let component = plan.component(INGRESS, Reason::INGRESS_AUTHORITY);
    let source = context.observed.ingress_authority.as_ref();
    match source.and_then(|source| source.view::<Entries>().data) {
        Some(entries) => {
            let data: Data = entries
                .into_iter()
                .map(|(key, text)| (key, text.into()))
                .collect();
            component.add(Manifest::with_data(
                kinds::CONFIG_MAP,
                INGRESS_AUTHORITY,
                &data,
            ));
        }
        None => component.wait_for(format!(
            "ConfigMap {INGRESS_AUTHORITY} in namespace {INGRESS_AUTHORITY_NAMESPACE}"
        )),
    }
}

fn unite_bundles(context: &Context, plan: &mut Plan) -> String {
    let request = Manifest::empty(kinds::CONFIG_MAP, CLUSTER_BUNDLE)
        .label("config.openshift.io/inject-trusted-cabundle", "true");
    plan.add("cluster-bundle", Reason::CONFIG, request.shared());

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
        .and_then(|injected| bundle::united(&[&injected, &of_mirror]).ok())
    {
        Some(united) => {
            let data = [(BUNDLE_ENTRY.into(), united.clone().into())].into();
            component.add(Manifest::with_data(
                kinds::CONFIG_MAP,
                TRUSTED_BUNDLE,
                &data,
            ));
            united
        }
        None => {
            component.wait_for(format!("OpenShift to put PEM certificates into {source}"));
            String::new()
        }
    }
}
