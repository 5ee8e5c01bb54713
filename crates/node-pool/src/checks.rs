//! What can be wrong with a spec that a CRD has accepted.

use hostplane_api::FieldError;
use hostplane_api::annotations::{self, PREFIX};
use hostplane_api::control_plane::PlatformKind;
use hostplane_api::fields::{self, OF_POOL};
use hostplane_api::node_pool::{
    AutoScaling, Spec, Strategy, USER_DATA_FORMAT, UpgradeType, UserDataFormat,
};
use hostplane_engine::Blocked;
use hostplane_engine::object::is_dns_name;
use hostplane_runtime::flags::parse_duration;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::pool::{Pool, Profile};
use crate::views::WithSpec;

/// Of a label's value, and of the part of its key after the slash.
const MAX_LABEL: usize = 63;

/// The settings that have no effect on this pool.
pub fn unused(pool: &Pool) -> Vec<FieldError> {
    const OF_MACHINES: [&str; 5] = [
        "autoScaling",
        "management.autoRepair",
        "nodeDrainTimeout",
        "nodeVolumeDetachTimeout",
        "replicas",
    ];
    let (WithSpec { spec }, platform) = (&pool.object.view(), pool.object.platform());
    let mut unused = OF_POOL.unknown_in(spec);
    fields::visit(spec, &mut |path, field, _| {
        let problem = match path {
            ["platform", block]
                if *block != "type" && !block.eq_ignore_ascii_case(&platform.kind) =>
            {
                "spec.platform.type is another"
            }
            _ if !pool.has_machines() && OF_MACHINES.contains(&&*path.join(".")) => {
                "you boot this pool's machines yourself"
            }
            _ => return path.len() == 1,
        };
        unused.push(FieldError::new(field(), problem));
        false
    });
    for (key, value) in pool.object.annotations() {
        let checked = key
            .strip_prefix(PREFIX)
            .map(|name| annotations::OF_POOL.check(name, &value));
        unused.extend(
            checked
                .and_then(Result::err)
                .map(|problem| FieldError::new(format!("metadata.annotations[{key}]"), problem)),
        );
    }
    unused
}

pub fn user_data_format(pool: &Pool) -> Result<UserDataFormat, FieldError> {
    let problem = match UserDataFormat::of(pool.object.annotation(USER_DATA_FORMAT))? {
        UserDataFormat::Ignition => return Ok(UserDataFormat::Ignition),
        _ if pool.profile == Profile::OpenShift => "OpenShift's machines take only ignition",
        _ if pool.spec.platform.kind == PlatformKind::Agent => {
            "the Agent platform installs machines only with ignition"
        }
        other => return Ok(other),
    };
    Err(UserDataFormat::fault(problem))
}

pub fn scaling(spec: &Spec) -> Result<(), Blocked> {
    match (spec.replicas, spec.auto_scaling) {
        (Some(_), Some(_)) => Err(Blocked::invalid(
            "spec.replicas and spec.autoScaling are both set",
        )),
        (Some(count), _) if count < 0 => Err(Blocked::invalid(format!(
            "spec.replicas: {count} is negative"
        ))),
        (_, Some(AutoScaling { min, max })) if min < 1 || max < min => Err(Blocked::invalid(
            format!("spec.autoScaling: min {min} and max {max} do not meet 1 <= min <= max"),
        )),
        _ => Ok(()),
    }
}

pub fn management(spec: &Spec, profile: Profile) -> Result<(), Blocked> {
    let management = &spec.management;
    let amount = |field: &str, value: &Option<IntOrString>| match value {
        Some(IntOrString::Int(count)) if *count < 0 => Err(Blocked::invalid(format!(
            "spec.management.{field}: {count} is negative"
        ))),
        Some(IntOrString::String(text)) if percentage(text).is_none() => Err(Blocked::invalid(
            format!("spec.management.{field}: {text:?} is neither a number nor a percentage"),
        )),
        _ => Ok(()),
    };
    let replace = management.replace.as_ref();
    match (
        management.upgrade_type,
        replace.and_then(|replace| replace.strategy),
    ) {
        (UpgradeType::InPlace, _) if profile == Profile::Kubernetes => {
            return Err(Blocked::invalid(
                "spec.management.upgradeType: InPlace needs OpenShift; make a pool with Replace",
            ));
        }
        (UpgradeType::InPlace, _) => {
            amount(
                "inPlace.maxUnavailable",
                &management
                    .in_place
                    .clone()
                    .unwrap_or_default()
                    .max_unavailable,
            )?;
        }
        (UpgradeType::Replace, Some(Strategy::RollingUpdate)) => {
            let rolling = replace.and_then(|replace| replace.rolling_update.as_ref());
            let rolling = rolling.ok_or_else(|| {
                Blocked::invalid(
                    "spec.management.replace: strategy RollingUpdate needs rollingUpdate",
                )
            })?;
            amount("replace.rollingUpdate.maxSurge", &rolling.max_surge)?;
            amount(
                "replace.rollingUpdate.maxUnavailable",
                &rolling.max_unavailable,
            )?;
        }
        (UpgradeType::Replace, Some(Strategy::OnDelete)) => {}
        (UpgradeType::Replace, None) => {
            return Err(Blocked::invalid(
                "spec.management.replace.strategy: expected RollingUpdate or OnDelete",
            ));
        }
    }
    // One duration that it cannot read stops Cluster API from listing any object of the kind.
    let timeouts = [
        ("nodeDrainTimeout", &spec.node_drain_timeout),
        ("nodeVolumeDetachTimeout", &spec.node_volume_detach_timeout),
    ];
    for (field, text) in timeouts {
        text.as_deref()
            .map(parse_duration)
            .transpose()
            .map_err(|error| FieldError::new(format!("spec.{field}"), error))?;
    }
    Ok(())
}

/// What ends up in the labels and taints of Nodes. The pool's name does too.
pub fn labels(name: &str, spec: &Spec) -> Result<(), Blocked> {
    if name.len() > MAX_LABEL {
        return Err(Blocked::invalid(format!(
            "metadata.name: it becomes a label, so it can have at most {MAX_LABEL} characters"
        )));
    }
    let labels = spec
        .node_labels
        .iter()
        .map(|(key, value)| ("nodeLabels", key, value));
    for (field, key, value) in labels.chain(
        spec.taints
            .iter()
            .map(|taint| ("taints", &taint.key, &taint.value)),
    ) {
        if !is_label_key(key) {
            return Err(Blocked::invalid(format!(
                "spec.{field}: {key:?} is not a valid key"
            )));
        }
        if !value.is_empty() && !is_label_word(value) {
            return Err(Blocked::invalid(format!(
                "spec.{field}: {value:?} is not a valid value for {key}"
            )));
        }
    }
    Ok(())
}

pub fn is_label_key(key: &str) -> bool {
    key.split_once('/')
        .map_or(is_label_word(key), |(prefix, name)| {
            is_dns_name(prefix) && is_label_word(name)
        })
}

fn is_label_word(word: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    word.len() <= MAX_LABEL
        && word.starts_with(is_plain)
        && word.ends_with(is_plain)
        && word.chars().all(|c| is_plain(c) || "-_.".contains(c))
}

pub fn percentage(text: &str) -> Option<u32> {
    text.strip_suffix('%')?.parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn each_fault_names_its_field() {
        let replace = |replace: Value| json!({ "management": { "upgradeType": "Replace", "replace": replace } });
        let surge = json!({ "strategy": "RollingUpdate", "rollingUpdate": { "maxSurge": "3" } });
        for (change, message) in [
            (json!({ "replicas": -1 }), "spec.replicas: -1"),
            (
                json!({ "replicas": 1, "autoScaling": { "min": 1, "max": 1 } }),
                "both set",
            ),
            (
                json!({ "autoScaling": { "min": 3, "max": 2 } }),
                "min 3 and max 2",
            ),
            (
                json!({ "management": { "upgradeType": "InPlace" } }),
                "InPlace needs OpenShift",
            ),
            (replace(json!({})), "replace.strategy"),
            (
                replace(json!({ "strategy": "RollingUpdate" })),
                "needs rollingUpdate",
            ),
            (replace(surge), "maxSurge: \"3\""),
            (json!({ "nodeDrainTimeout": "10" }), "spec.nodeDrainTimeout"),
            (
                json!({ "nodeLabels": { "a/b/c": "" } }),
                "\"a/b/c\" is not a valid key",
            ),
            (
                json!({ "taints": [{ "key": "a", "value": "b c", "effect": "NoSchedule" }] }),
                "spec.taints: \"b c\"",
            ),
        ] {
            let mut spec = replace(json!({ "strategy": "OnDelete" }));
            let fields = spec.as_object_mut().unwrap();
            fields.extend(change.as_object().unwrap().clone());
            fields.insert("clusterName".into(), "one".into());
            fields.insert("release".into(), json!({ "image": "x" }));
            fields.insert("platform".into(), json!({ "type": "None" }));
            let spec: Spec = serde_json::from_value(spec).unwrap();
            let checked = scaling(&spec)
                .and(management(&spec, Profile::Kubernetes))
                .and(labels("pool", &spec));
            assert!(
                checked.as_ref().unwrap_err().message.contains(message),
                "{checked:?}"
            );
        }
    }
}
