//! The kubelet's configuration file.

pub mod reserved;
pub mod values;

use hostplane_runtime::flags::parse_duration;
use serde_json::Value;

use crate::Fault;

pub const API_VERSION: &str = "kubelet.config.k8s.io/v1beta1";
pub const KIND: &str = "KubeletConfiguration";

/// The top-level fields. A kubelet passes over one that it does not know, and does not start with
/// one of the wrong type.
const FIELDS: &[(Type, &str)] = &[
    (
        Type::Duration,
        "containerLogMonitorInterval cpuCFSQuotaPeriod cpuManagerReconcilePeriod \
         evictionPressureTransitionPeriod fileCheckFrequency httpCheckFrequency imageMaximumGCAge \
         imageMinimumGCAge nodeStatusReportFrequency nodeStatusUpdateFrequency runtimeRequestTimeout \
         shutdownGracePeriod shutdownGracePeriodCriticalPods streamingConnectionIdleTimeout syncFrequency \
         volumeStatsAggPeriod",
    ),
    (
        Type::Flag,
        "cgroupsPerQOS cpuCFSQuota enableContentionProfiling enableControllerAttachDetach \
         enableDebugFlagsHandler enableDebuggingHandlers enableProfilingHandler enableServer \
         enableSystemLogHandler enableSystemLogQuery failCgroupV1 failSwapOn kernelMemcgNotification \
         localStorageCapacityIsolation makeIPTablesUtilChains mergeDefaultEvictionSettings \
         protectKernelDefaults registerNode rotateCertificates runOnce seccompDefault serializeImagePulls \
         serverTLSBootstrap singleProcessOOMKill",
    ),
    (Type::FlagMap, "featureGates"),
    (
        Type::Integer,
        "containerLogMaxFiles containerLogMaxWorkers eventBurst eventRecordQPS evictionMaxPodGracePeriod \
         healthzPort imageGCHighThresholdPercent imageGCLowThresholdPercent iptablesDropBit \
         iptablesMasqueradeBit kubeAPIBurst kubeAPIQPS maxOpenFiles maxParallelImagePulls maxPods \
         nodeLeaseDurationSeconds nodeStatusMaxImages oomScoreAdj podPidsLimit podsPerCore port \
         readOnlyPort registryBurst registryPullQPS",
    ),
    (
        Type::List,
        "reservedMemory shutdownGracePeriodByPodPriority tlsCurvePreferences",
    ),
    (Type::Number, "memoryThrottlingFactor"),
    (
        Type::Object,
        "authentication authorization crashLoopBackOff logging memorySwap staticPodURLHeader tracing \
         userNamespaces",
    ),
    (
        Type::Text,
        "address cgroupDriver cgroupRoot clusterDomain configMapAndSecretChangeDetectionStrategy \
         containerLogMaxSize containerRuntimeEndpoint contentType cpuManagerPolicy hairpinMode \
         healthzBindAddress imagePullCredentialsVerificationPolicy imageServiceEndpoint \
         kubeReservedCgroup kubeletCgroups memoryManagerPolicy memoryReservationPolicy podCIDR podLogsDir \
         providerID reservedSystemCPUs resolvConf showHiddenMetricsForVersion staticPodPath staticPodURL \
         systemCgroups systemReservedCgroup tlsCertFile tlsMinVersion tlsPrivateKeyFile \
         topologyManagerPolicy topologyManagerScope volumePluginDir",
    ),
    (
        Type::TextMap,
        "cpuManagerPolicyOptions defaultPodSysctls evictionHard evictionMinimumReclaim evictionSoft \
         evictionSoftGracePeriod kubeReserved qosReserved systemReserved topologyManagerPolicyOptions",
    ),
    (
        Type::Texts,
        "allowedUnsafeSysctls clusterDNS enforceNodeAllocatable preloadedImagesVerificationAllowlist \
         tlsCipherSuites",
    ),
];

#[derive(Clone, Copy)]
enum Type {
    Duration,
    Flag,
    FlagMap,
    Integer,
    List,
    Number,
    Object,
    Text,
    TextMap,
    Texts,
}

impl Type {
    fn of(field: &str) -> Option<Self> {
        FIELDS
            .iter()
            .find(|(_, names)| names.split(' ').any(|name| name == field))
            .map(|(kind, _)| *kind)
    }

    fn check(self, value: &Value) -> Result<(), Fault> {
        let is_map_of =
            |fits: fn(&Value) -> bool| value.as_object().is_some_and(|map| map.values().all(fits));
        let is_duration = |text: &str| parse_duration(text.trim_start_matches('-')).is_ok();
        let (fits, expected) = match self {
            Self::Duration => (
                value.as_str().is_some_and(is_duration),
                "a duration such as 30s",
            ),
            Self::Flag => (value.is_boolean(), "true or false"),
            Self::FlagMap => (is_map_of(Value::is_boolean), "an object of true and false"),
            Self::Integer => (value.is_i64(), "a whole number"),
            Self::List => (value.is_array(), "a list"),
            Self::Number => (value.is_number(), "a number"),
            Self::Object => (value.is_object(), "an object"),
            Self::Text => (value.is_string(), "a string"),
            Self::TextMap => (is_map_of(Value::is_string), "an object of strings"),
            Self::Texts => (
                value
                    .as_array()
                    .is_some_and(|list| list.iter().all(Value::is_string)),
                "a list of strings",
            ),
        };
        if fits {
            Ok(())
        } else {
            Err(Fault::new(format!("expected {expected}")))
        }
    }
}

/// Checks what a KubeletConfig sets.
pub fn check(settings: &Value) -> Result<(), Fault> {
    if !settings.is_object() && !settings.is_null() {
        return Err(Fault::new("expected an object"));
    }
    for (field, value) in settings
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null())
    {
        let checked = match (field.as_str(), Type::of(field)) {
            (_, Some(kind)) => kind.check(value).and_then(|()| values::check(field, value)),
            ("apiVersion", _) if value != API_VERSION => {
                Err(Fault::new(format!("expected {API_VERSION}")))
            }
            ("kind", _) if value != KIND => Err(Fault::new(format!("expected {KIND}"))),
            ("apiVersion" | "kind", _) => Ok(()),
            ("registerWithTaints", _) => Err(Fault::new("set the NodePool's spec.taints")),
            _ => Err(Fault::new("unknown field")),
        };
        checked.map_err(|fault| fault.under(field))?;
    }
    Ok(())
}

/// Objects are merged field by field, anything else is replaced, and null changes nothing.
pub fn merge(settings: &mut Value, more: Value) {
    match (settings, more) {
        (_, Value::Null) => {}
        (Value::Object(fields), Value::Object(more)) => {
            for (field, value) in more.into_iter().filter(|(_, value)| !value.is_null()) {
                merge(fields.entry(field).or_insert(Value::Null), value);
            }
        }
        (settings, more) => *settings = more,
    }
}
