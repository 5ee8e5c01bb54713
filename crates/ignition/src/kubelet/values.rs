//! Values of the right type on which a kubelet exits all the same.

use std::time::Duration;

use hostplane_api::quantity::amount;
use hostplane_api::views::{Labels, read};
use hostplane_runtime::flags::parse_duration;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::{Fault, text};

type Checked = Result<(), Fault>;

const CHOICES: [(&str, &[&str]); 9] = [
    ("cgroupDriver", &["cgroupfs", "systemd"]),
    (
        "configMapAndSecretChangeDetectionStrategy",
        &["Get", "Cache", "Watch"],
    ),
    ("cpuManagerPolicy", &["none", "static"]),
    (
        "hairpinMode",
        &["hairpin-veth", "none", "promiscuous-bridge"],
    ),
    ("memoryManagerPolicy", &["None", "Static"]),
    ("memoryReservationPolicy", &["None", "TieredReservation"]),
    (
        "tlsMinVersion",
        &[
            "VersionTLS10",
            "VersionTLS11",
            "VersionTLS12",
            "VersionTLS13",
        ],
    ),
    (
        "topologyManagerPolicy",
        &["none", "best-effort", "restricted", "single-numa-node"],
    ),
    ("topologyManagerScope", &["container", "pod"]),
];
const INNER_FIELDS: [(&str, &[&str]); 7] = [
    ("authentication", &["anonymous", "webhook", "x509"]),
    ("authorization", &["mode", "webhook"]),
    ("crashLoopBackOff", &["maxContainerRestartPeriod"]),
    (
        "logging",
        &[
            "flushFrequency",
            "format",
            "options",
            "verbosity",
            "vmodule",
        ],
    ),
    ("memorySwap", &["swapBehavior"]),
    ("tracing", &["endpoint", "samplingRatePerMillion"]),
    ("userNamespaces", &["idsPerPod"]),
];
/// Fields that need a gate, with the minor version from which that is on by default.
const GATED: [(&str, &str, u64); 3] = [
    ("cpuCFSQuotaPeriod", "CustomCPUCFSQuotaPeriod", 36),
    ("crashLoopBackOff", "KubeletCrashLoopBackOffMax", 35),
    ("enableSystemLogQuery", "NodeLogQuery", 36),
];
const RESOURCES: [&str; 4] = ["cpu", "ephemeral-storage", "memory", "pid"];
const SIGNALS: [&str; 9] = [
    "allocatableMemory.available",
    "containerfs.available",
    "containerfs.inodesFree",
    "imagefs.available",
    "imagefs.inodesFree",
    "memory.available",
    "nodefs.available",
    "nodefs.inodesFree",
    "pid.available",
];
const ENFORCED: [&str; 6] = [
    "none",
    "pods",
    "kube-reserved",
    "kube-reserved-compressible",
    "system-reserved",
    "system-reserved-compressible",
];
const QUANTITY: &str = "expected a quantity, such as 500m, 500M or 1Gi";

fn demand(holds: bool, problem: impl Into<String>) -> Checked {
    if holds {
        Ok(())
    } else {
        Err(Fault::new(problem))
    }
}

fn one_of(word: &str, words: &[&str]) -> Checked {
    demand(
        words.contains(&word),
        format!("expected one of {}", words.join(", ")),
    )
}

fn is_quantity(value: &Value) -> bool {
    amount(value).is_some_and(|amount| amount >= 0.0)
}

/// `value` has the field's type.
pub fn check(field: &str, value: &Value) -> Checked {
    let entries = |keys: &[&str], fits: fn(&Value) -> bool, problem: &str| {
        value
            .as_object()
            .into_iter()
            .flatten()
            .try_for_each(|(key, value)| {
                one_of(key, keys)
                    .and(demand(fits(value), problem))
                    .map_err(|fault| fault.under(key))
            })
    };
    let between = |least: i64, most: i64| {
        demand(
            value
                .as_i64()
                .is_some_and(|number| (least..=most).contains(&number)),
            format!("expected {least} to {most}"),
        )
    };
    if let Some((_, known)) = INNER_FIELDS.iter().find(|(name, _)| *name == field) {
        entries(known, |_| true, "")?;
    }
    let inner_choice = |inner: &str, words: &[&str]| match text(&value[inner]) {
        "" => Ok(()),
        word => one_of(word, words).map_err(|fault| fault.under(inner)),
    };
    let mut items = value.as_array().into_iter().flatten();
    let choices = CHOICES.iter().find(|(name, _)| *name == field);
    match (field, choices) {
        _ if *value == "" => Ok(()),
        (_, Some((_, words))) => one_of(text(value), words),
        ("kubeReserved" | "systemReserved", _) => entries(&RESOURCES, is_quantity, QUANTITY),
        ("evictionHard" | "evictionSoft" | "evictionMinimumReclaim", _) => entries(
            &SIGNALS,
            is_threshold,
            "expected a quantity such as 500Mi, or a percentage",
        ),
        ("evictionSoftGracePeriod", _) => entries(
            &SIGNALS,
            |period| parse_duration(text(period)).is_ok(),
            "expected a duration such as 30s",
        ),
        ("containerLogMaxSize", _) => demand(is_quantity(value), QUANTITY),
        ("reservedMemory", _) => {
            let mut limits =
                items.flat_map(|node| node["limits"].as_object().into_iter().flatten());
            demand(limits.all(|(_, limit)| is_quantity(limit)), QUANTITY)
        }
        ("reservedSystemCPUs", _) => demand(is_cpu_set(text(value)), "expected CPUs such as 0-1,4"),
        ("enforceNodeAllocatable", _) => items.try_for_each(|item| one_of(text(item), &ENFORCED)),
        ("tlsCipherSuites", _) => demand(
            items.all(|name| text(name).starts_with("TLS_")),
            "expected IANA's names, which begin with TLS_",
        ),
        ("allowedUnsafeSysctls", _) => {
            let namespaced = [
                "kernel.shm",
                "kernel.msg",
                "kernel.sem",
                "fs.mqueue.",
                "net.",
            ];
            let is_allowed = |name: &Value| {
                namespaced
                    .iter()
                    .any(|start| text(name).replace('/', ".").starts_with(start))
            };
            demand(
                items.all(is_allowed),
                format!("each must begin with one of {}", namespaced.join(", ")),
            )
        }
        ("authorization", _) => inner_choice("mode", &["AlwaysAllow", "Webhook"]),
        ("logging", _) => inner_choice("format", &["json", "text"]),
        ("memorySwap", _) => inner_choice("swapBehavior", &["NoSwap", "LimitedSwap"]),
        ("memoryThrottlingFactor", _) => demand(
            value
                .as_f64()
                .is_some_and(|factor| factor > 0.0 && factor <= 1.0),
            "expected above 0, and at most 1",
        ),
        ("imageGCHighThresholdPercent" | "imageGCLowThresholdPercent", _) => between(0, 100),
        ("healthzPort" | "port" | "readOnlyPort", _) => between(0, u16::MAX.into()),
        ("iptablesDropBit" | "iptablesMasqueradeBit", _) => between(0, 31),
        ("oomScoreAdj", _) => between(-1000, 1000),
        ("containerLogMaxFiles", _) => between(2, i32::MAX.into()),
        ("containerLogMaxWorkers" | "maxParallelImagePulls", _) => between(1, i32::MAX.into()),
        ("evictionMaxPodGracePeriod" | "nodeStatusMaxImages", _) => between(-1, i32::MAX.into()),
        ("podPidsLimit", _) => Ok(()),
        _ if value.is_i64() => between(0, i32::MAX.into()),
        _ => Ok(()),
    }
}

fn is_threshold(value: &Value) -> bool {
    match text(value).strip_suffix('%') {
        Some(share) => share
            .parse()
            .is_ok_and(|share: f64| (0.0..=100.0).contains(&share)),
        None => is_quantity(value),
    }
}

fn is_cpu_set(text: &str) -> bool {
    text.split(',').all(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        first
            .parse::<u32>()
            .ok()
            .zip(last.parse::<u32>().ok())
            .is_some_and(|(first, last)| first <= last)
    })
}

/// The fields that depend on each other.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    cgroup_root: String,
    cpu_manager_policy: String,
    enforce_node_allocatable: Vec<String>,
    eviction_soft: Labels,
    eviction_soft_grace_period: Labels,
    #[serde(rename = "imageGCHighThresholdPercent")]
    image_gc_high_threshold_percent: Option<i64>,
    #[serde(rename = "imageGCLowThresholdPercent")]
    image_gc_low_threshold_percent: Option<i64>,
    #[serde(rename = "imageMaximumGCAge")]
    image_maximum_gc_age: String,
    #[serde(rename = "imageMinimumGCAge")]
    image_minimum_gc_age: String,
    kube_reserved: Value,
    kube_reserved_cgroup: String,
    max_parallel_image_pulls: i64,
    memory_manager_policy: String,
    reserved_memory: Vec<IgnoredAny>,
    #[serde(rename = "reservedSystemCPUs")]
    reserved_system_cpus: String,
    serialize_image_pulls: bool,
    shutdown_grace_period: String,
    shutdown_grace_period_critical_pods: String,
    system_cgroups: String,
    system_reserved: Value,
    system_reserved_cgroup: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reserved {
    cpu: Value,
}

/// The rules between fields, for the settings of all KubeletConfigs together.
pub fn check_together(settings: &Value, is_sized_at_boot: bool) -> Checked {
    let settings: Settings = read(settings);
    let period = |text: &str| parse_duration(text).unwrap_or_default();
    let reserves_cpu = [&settings.kube_reserved, &settings.system_reserved]
        .into_iter()
        .any(|reserved| amount(&read::<Reserved>(reserved).cpu) > Some(0.0));
    let mut soft = settings.eviction_soft.keys();
    let enforces = |what: &str| {
        settings
            .enforce_node_allocatable
            .iter()
            .any(|item| item.starts_with(what))
    };
    let low = settings.image_gc_low_threshold_percent.unwrap_or(80);
    let high = settings.image_gc_high_threshold_percent.unwrap_or(85);
    let oldest = period(&settings.image_maximum_gc_age);
    let youngest = parse_duration(&settings.image_minimum_gc_age).unwrap_or(Duration::from_mins(2));
    let faults = [
        (
            !oldest.is_zero() && oldest <= youngest,
            "imageMaximumGCAge",
            "it must be above imageMinimumGCAge, whose default is 2m",
        ),
        (
            !settings.system_cgroups.is_empty() && settings.cgroup_root.is_empty(),
            "systemCgroups",
            "it needs cgroupRoot",
        ),
        (
            low >= high,
            "imageGCLowThresholdPercent",
            "it must be below imageGCHighThresholdPercent; the defaults are 80 and 85",
        ),
        (
            soft.any(|signal| !settings.eviction_soft_grace_period.contains_key(signal)),
            "evictionSoft",
            "each signal needs an entry in evictionSoftGracePeriod",
        ),
        (
            settings.cpu_manager_policy == "static"
                && !(reserves_cpu || !settings.reserved_system_cpus.is_empty() || is_sized_at_boot),
            "cpuManagerPolicy",
            "static needs cpu in systemReserved or kubeReserved, or reservedSystemCPUs",
        ),
        (
            settings.memory_manager_policy == "Static" && settings.reserved_memory.is_empty(),
            "memoryManagerPolicy",
            "Static needs reservedMemory",
        ),
        (
            period(&settings.shutdown_grace_period_critical_pods)
                > period(&settings.shutdown_grace_period),
            "shutdownGracePeriodCriticalPods",
            "it cannot be longer than shutdownGracePeriod",
        ),
        (
            settings.serialize_image_pulls && settings.max_parallel_image_pulls > 1,
            "maxParallelImagePulls",
            "it needs serializeImagePulls: false",
        ),
        (
            enforces("system-reserved") && settings.system_reserved_cgroup.is_empty(),
            "enforceNodeAllocatable",
            "system-reserved needs systemReservedCgroup",
        ),
        (
            enforces("kube-reserved") && settings.kube_reserved_cgroup.is_empty(),
            "enforceNodeAllocatable",
            "kube-reserved needs kubeReservedCgroup",
        ),
        (
            is_sized_at_boot && hostplane_api::fields::is_set(&settings.system_reserved),
            "systemReserved",
            "autoSizingReserved would replace it; set only one",
        ),
    ];
    faults
        .into_iter()
        .find(|(holds, ..)| *holds)
        .map_or(Ok(()), |(_, field, problem)| Err(Fault::at(field, problem)))
}

/// For a kubelet of the version 1.`minor`.
pub fn check_gates(settings: &Value, minor: u64) -> Checked {
    let is_used = |field: &str| match field {
        "cpuCFSQuotaPeriod" => parse_duration(text(&settings[field]))
            .is_ok_and(|period| period != Duration::from_millis(100)),
        _ => hostplane_api::fields::is_set(&settings[field]),
    };
    let is_on = |gate: &str, since| {
        let chosen = settings["featureGates"][gate].as_bool();
        chosen.unwrap_or(minor >= since)
    };
    let lacking = GATED
        .into_iter()
        .find(|(field, gate, since)| is_used(field) && !is_on(gate, *since));
    lacking.map_or(Ok(()), |(field, gate, _)| {
        Err(Fault::at(
            field,
            format!("it needs the feature gate {gate}"),
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_needs_its_gate_until_that_is_on_by_default() {
        let passes = |settings: &str| {
            [34, 35, 36].map(|minor| check_gates(&settings.parse().unwrap(), minor).is_ok())
        };
        assert_eq!(
            passes(r#"{"enableSystemLogQuery": true}"#),
            [false, false, true]
        );
        let back_off = r#""crashLoopBackOff": {"maxContainerRestartPeriod": "9s"}"#;
        assert_eq!(passes(&format!("{{{back_off}}}")), [false, true, true]);
        let gated_off = r#""featureGates": {"KubeletCrashLoopBackOffMax": false}"#;
        assert_eq!(passes(&format!("{{{back_off}, {gated_off}}}")), [false; 3]);
    }
}
