//! Values of the right type on which a kubelet exits all the same.

use std::time::Duration;

use hostplane_api::quantity::amount;
use hostplane_runtime::flags::parse_duration;
use serde_json::Value;

use crate::{Fault, text};

type Checked = Result<(), Fault>;

const CHOICES: [(&str, &[&str]); 8] = [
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
/// Fields that need a gate, which is off by default up to [`LAST_MINOR_WITH_GATES_OFF`].
const GATED: [(&str, &str); 3] = [
    ("cpuCFSQuotaPeriod", "CustomCPUCFSQuotaPeriod"),
    ("crashLoopBackOff", "KubeletCrashLoopBackOffMax"),
    ("enableSystemLogQuery", "NodeLogQuery"),
];
const LAST_MINOR_WITH_GATES_OFF: u64 = 34;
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

/// The rules between fields, for the settings of all KubeletConfigs together.
pub fn check_together(settings: &Value, is_sized_at_boot: bool) -> Checked {
    let has = |field: &str| hostplane_api::fields::is_set(&settings[field]);
    let period = |field: &str| parse_duration(text(&settings[field])).unwrap_or_default();
    let reserves_cpu = ["kubeReserved", "systemReserved"]
        .iter()
        .any(|field| amount(&settings[field]["cpu"]) > Some(0.0));
    let mut soft = settings["evictionSoft"].as_object().into_iter().flatten();
    let enforces = |what: &str| {
        settings["enforceNodeAllocatable"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|item| text(item).starts_with(what))
    };
    let [low, high] = [
        ("imageGCLowThresholdPercent", 80),
        ("imageGCHighThresholdPercent", 85),
    ]
    .map(|(field, usual)| settings[field].as_i64().unwrap_or(usual));
    let youngest =
        parse_duration(text(&settings["imageMinimumGCAge"])).unwrap_or(Duration::from_mins(2));
    let faults = [
        (
            !period("imageMaximumGCAge").is_zero() && period("imageMaximumGCAge") <= youngest,
            "imageMaximumGCAge",
            "it must be above imageMinimumGCAge, whose default is 2m",
        ),
        (
            has("systemCgroups") && !has("cgroupRoot"),
            "systemCgroups",
            "it needs cgroupRoot",
        ),
        (
            low >= high,
            "imageGCLowThresholdPercent",
            "it must be below imageGCHighThresholdPercent; the defaults are 80 and 85",
        ),
        (
            soft.any(|(signal, _)| settings["evictionSoftGracePeriod"][signal].is_null()),
            "evictionSoft",
            "each signal needs an entry in evictionSoftGracePeriod",
        ),
        (
            settings["cpuManagerPolicy"] == "static"
                && !(reserves_cpu || has("reservedSystemCPUs") || is_sized_at_boot),
            "cpuManagerPolicy",
            "static needs cpu in systemReserved or kubeReserved, or reservedSystemCPUs",
        ),
        (
            settings["memoryManagerPolicy"] == "Static" && !has("reservedMemory"),
            "memoryManagerPolicy",
            "Static needs reservedMemory",
        ),
        (
            period("shutdownGracePeriodCriticalPods") > period("shutdownGracePeriod"),
            "shutdownGracePeriodCriticalPods",
            "it cannot be longer than shutdownGracePeriod",
        ),
        (
            settings["serializeImagePulls"] == true
                && settings["maxParallelImagePulls"].as_i64() > Some(1),
            "maxParallelImagePulls",
            "it needs serializeImagePulls: false",
        ),
        (
            enforces("system-reserved") && !has("systemReservedCgroup"),
            "enforceNodeAllocatable",
            "system-reserved needs systemReservedCgroup",
        ),
        (
            enforces("kube-reserved") && !has("kubeReservedCgroup"),
            "enforceNodeAllocatable",
            "kube-reserved needs kubeReservedCgroup",
        ),
        (
            is_sized_at_boot && has("systemReserved"),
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
    let is_on =
        |gate: &str| minor > LAST_MINOR_WITH_GATES_OFF || settings["featureGates"][gate] == true;
    let lacking = GATED
        .into_iter()
        .find(|(field, gate)| is_used(field) && !is_on(gate));
    lacking.map_or(Ok(()), |(field, gate)| {
        Err(Fault::at(
            field,
            format!("it needs the feature gate {gate}"),
        ))
    })
}
