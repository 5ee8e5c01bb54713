//! Other people's Secrets and ConfigMaps.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::fleet::Fleet;
use crate::support::process::Process;

const COUNT: usize = 20_000;
const NAMESPACES: usize = 100;
/// A multiple of three bytes, so that its base64 repeats too.
const CONTENT: &str = "somebody else's secret. ";

/// Half are Secrets, each has 2 KiB, and a tenth lie beside the HostedClusters.
pub fn create(fleet: &Fleet) {
    let (api, text) = (fleet.server.api(), CONTENT.repeat(2048 / CONTENT.len()));
    for number in 0..NAMESPACES {
        let namespace = json!({ "metadata": { "name": format!("other-{number}") } });
        api.create("/api/v1/namespaces", &namespace);
    }
    for number in 0..COUNT / 2 {
        let namespace = match number % 10 {
            0 => fleet.namespace.clone(),
            _ => format!("other-{}", number / 10 % NAMESPACES),
        };
        for (plural, field) in [("secrets", "stringData"), ("configmaps", "data")] {
            let object = json!({ "metadata": { "name": format!("foreign-{number}") }, field: { "key": text } });
            api.create(&format!("/api/v1/namespaces/{namespace}/{plural}"), &object);
        }
    }
}

/// How often their content is in the memory of the process, be that in use or freed.
pub fn traces_in(process: &Process) -> usize {
    let forms = [CONTENT.into(), BASE64_STANDARD.encode(CONTENT)];
    forms.iter().map(|form| process.count_in_memory(form)).sum()
}
