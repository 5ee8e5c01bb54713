//! The rules of a PerformanceProfile that hold whatever the nodes are.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use hostplane_api::FieldError;
use serde::Deserialize;

/// Linux's own limit.
const MAX_CPUS: u16 = 8192;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "of some fields only the type is checked")]
pub struct Profile {
    cpu: Cpus,
    node_selector: BTreeMap<String, String>,
    #[serde(default)]
    machine_config_label: BTreeMap<String, String>,
    #[serde(default)]
    machine_config_pool_selector: BTreeMap<String, String>,
    #[serde(default)]
    hugepages: HugePages,
    #[serde(default)]
    net: Net,
    #[serde(default)]
    real_time_kernel: RealTimeKernel,
    #[serde(default)]
    workload_hints: Hints,
    numa: Option<Numa>,
    hardware_tuning: Option<Frequencies>,
    kernel_page_size: Option<KernelPageSize>,
    additional_kernel_args: Option<Vec<String>>,
    globally_disable_irq_load_balancing: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "of some fields only the type is checked")]
struct Cpus {
    reserved: CpuSet,
    isolated: CpuSet,
    #[serde(default)]
    offlined: CpuSet,
    #[serde(default)]
    shared: CpuSet,
    balance_isolated: Option<bool>,
}

/// Written as `0-3,8`.
#[derive(Default, Deserialize)]
#[serde(try_from = "String")]
struct CpuSet(BTreeSet<u16>);

#[derive(Debug, thiserror::Error)]
#[error("expected CPUs below {MAX_CPUS}, as in 0-3,8")]
struct NotCpus;

impl TryFrom<String> for CpuSet {
    type Error = NotCpus;

    fn try_from(text: String) -> Result<Self, NotCpus> {
        let number = |text: &str| text.trim().parse().ok().filter(|cpu| *cpu < MAX_CPUS);
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Some(number(first)?..=number(last)?).filter(|range| !range.is_empty())
        };
        let ranges: Option<Vec<RangeInclusive<u16>>> =
            text.split_terminator(',').map(range).collect();
        let mut ranges = ranges.ok_or(NotCpus)?;
        // Each CPU is visited once, however often it is listed.
        ranges.sort_by_key(|range| *range.start());
        let mut cpus = BTreeSet::<u16>::new();
        for range in ranges {
            cpus.extend(cpus.last().map_or(0, |last| last + 1).max(*range.start())..=*range.end());
        }
        Ok(Self(cpus))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct HugePages {
    default_hugepages_size: Option<PageSize>,
    pages: Vec<Pages>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "of some fields only the type is checked")]
struct Pages {
    size: PageSize,
    count: Option<u32>,
    node: Option<u32>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
enum PageSize {
    #[serde(rename = "64k")]
    K64,
    #[serde(rename = "2M")]
    M2,
    #[serde(rename = "32M")]
    M32,
    #[serde(rename = "512M")]
    M512,
    #[serde(rename = "1G")]
    G1,
    #[serde(rename = "16G")]
    G16,
}

#[derive(Deserialize)]
enum KernelPageSize {
    #[serde(rename = "4k")]
    K4,
    #[serde(rename = "64k")]
    K64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Net {
    user_level_networking: bool,
    devices: Vec<Device>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Device {
    interface_name: Option<String>,
    #[serde(rename = "vendorID")]
    vendor_id: Option<String>,
    #[serde(rename = "deviceID")]
    device_id: Option<String>,
}

impl Device {
    fn is_valid(&self) -> bool {
        let is_id = |id: &String| {
            id.strip_prefix("0x").is_some_and(|digits| {
                (1..=4).contains(&digits.len())
                    && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
            })
        };
        self.interface_name.as_deref() != Some("")
            && self.vendor_id.iter().chain(&self.device_id).all(is_id)
            && (self.vendor_id.is_some() || self.device_id.is_none())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RealTimeKernel {
    enabled: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Hints {
    high_power_consumption: bool,
    per_pod_power_management: bool,
    mixed_cpus: bool,
    real_time: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "only the type is checked")]
struct Numa {
    topology_policy: Option<TopologyPolicy>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum TopologyPolicy {
    None,
    BestEffort,
    Restricted,
    SingleNumaNode,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "only the type is checked")]
struct Frequencies {
    isolated_cpu_freq: NonZeroU32,
    reserved_cpu_freq: NonZeroU32,
}

impl Profile {
    pub fn check(self) -> Result<(), FieldError> {
        let Self {
            cpu,
            workload_hints: hints,
            hugepages: HugePages { pages, .. },
            ..
        } = &self;
        let sets = [
            &cpu.reserved.0,
            &cpu.isolated.0,
            &cpu.offlined.0,
            &cpu.shared.0,
        ];
        let are_disjoint = BTreeSet::from_iter(sets.into_iter().flatten()).len()
            == sets.map(BTreeSet::len).iter().sum::<usize>();
        let places = BTreeSet::from_iter(pages.iter().map(|pages| (&pages.size, pages.node)));
        let rules = [
            (
                !cpu.reserved.0.is_empty(),
                "cpu.reserved",
                "cannot be empty",
            ),
            (
                !cpu.isolated.0.is_empty(),
                "cpu.isolated",
                "cannot be empty",
            ),
            (
                are_disjoint,
                "cpu",
                "a CPU can be in only one of reserved, isolated, offlined and shared",
            ),
            (
                self.node_selector.len() <= 1,
                "nodeSelector",
                "can have only one entry",
            ),
            (
                self.machine_config_label.len() <= 1,
                "machineConfigLabel",
                "can have only one entry",
            ),
            (
                self.machine_config_pool_selector.len() <= 1,
                "machineConfigPoolSelector",
                "can have only one entry",
            ),
            (
                places.len() == pages.len(),
                "hugepages.pages",
                "has two entries for one size and node",
            ),
            (
                self.net.devices.iter().all(Device::is_valid),
                "net.devices",
                "an interfaceName cannot be empty, an ID is written as 0x1af4, and a deviceID needs a vendorID",
            ),
            (
                !self.real_time_kernel.enabled || hints.real_time != Some(false),
                "workloadHints.realTime",
                "cannot be false with a real-time kernel",
            ),
            (
                !hints.high_power_consumption || !hints.per_pod_power_management,
                "workloadHints.perPodPowerManagement",
                "cannot go with highPowerConsumption",
            ),
            (
                !hints.mixed_cpus || !cpu.shared.0.is_empty(),
                "workloadHints.mixedCpus",
                "needs cpu.shared",
            ),
        ];
        let broken = rules.into_iter().find(|(holds, ..)| !holds);
        broken.map_or(Ok(()), |(_, field, problem)| {
            Err(FieldError::new(format!("spec.{field}"), problem))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn fault(key: &str, value: Value) -> Option<String> {
        let mut spec = json!({ "cpu": { "reserved": "0-1,1", "isolated": "6,2-5" }, "nodeSelector": { "role/worker": "" } });
        spec[key] = value;
        hostplane_api::parse(&json!({ "spec": spec }), "spec")
            .and_then(Profile::check)
            .err()
            .map(|error| error.field)
    }

    #[test]
    fn each_broken_rule_names_its_field() {
        let pages = |node| json!({ "pages": [{ "size": "1G", "count": 2, "node": 0 }, { "size": "1G", "node": node }] });
        assert_eq!(fault("hugepages", pages(1)), None);
        for (key, value, field) in [
            (
                "cpu",
                json!({ "reserved": "0-2", "isolated": "2-3" }),
                "spec.cpu",
            ),
            (
                "cpu",
                json!({ "reserved": "", "isolated": "1" }),
                "spec.cpu.reserved",
            ),
            (
                "cpu",
                json!({ "reserved": "0", "isolated": "1-4000000000" }),
                "spec.cpu.isolated",
            ),
            (
                "cpu",
                json!({ "reserved": "0", "isolated": "3-1" }),
                "spec.cpu.isolated",
            ),
            ("hugepages", pages(0), "spec.hugepages.pages"),
            (
                "hugepages",
                json!({ "defaultHugepagesSize": "3M" }),
                "spec.hugepages.defaultHugepagesSize",
            ),
            (
                "net",
                json!({ "devices": [{ "deviceID": "0x1000" }] }),
                "spec.net.devices",
            ),
            (
                "numa",
                json!({ "topologyPolicy": "any" }),
                "spec.numa.topologyPolicy",
            ),
            (
                "workloadHints",
                json!({ "mixedCpus": true }),
                "spec.workloadHints.mixedCpus",
            ),
            ("realtimeKernel", json!({}), "spec.realtimeKernel"),
        ] {
            assert_eq!(fault(key, value).as_deref(), Some(field));
        }
    }
}
