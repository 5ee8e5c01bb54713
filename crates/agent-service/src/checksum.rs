//! assisted-service's hash of a ConfigMap or Secret.

use aws_lc_rs::digest::{Context, SHA256};
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_engine::Data;

/// Keys and values form one base64 stream. A colon follows the whole groups that each of them completes.
pub fn checksum(data: &Data) -> String {
    let mut hash = Context::new(&SHA256);
    let mut pending = Vec::new();
    for item in data.iter().flat_map(|(key, value)| [key.as_bytes(), value]) {
        pending.extend_from_slice(item);
        let groups: Vec<_> = pending.drain(..pending.len() / 3 * 3).collect();
        hash.update((BASE64_STANDARD.encode(groups) + ":").as_bytes());
    }
    hash.update(BASE64_STANDARD.encode(pending).as_bytes());
    hash.finish()
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::digest::digest;

    use super::*;

    #[test]
    fn the_stream_runs_on_from_one_item_to_the_next() {
        let cases: [(&[(&str, &str)], &str); 4] = [
            (&[], ""),
            (&[("foo", "bar")], "Zm9v:YmFy:"),
            (&[("a", "bcde")], ":YWJj:ZGU="),
            (&[("cd", "efg"), ("a", "b")], "::YWJj:ZGVm:Zw=="),
        ];
        for (entries, text) in cases {
            let data = entries
                .iter()
                .map(|(key, value)| ((*key).into(), (*value).into()))
                .collect();
            let hex: String = digest(&SHA256, text.as_bytes())
                .as_ref()
                .iter()
                .map(|b| format!("{b:02x}"))
                .collect();
            assert_eq!(checksum(&data), hex, "{text}");
        }
    }
}
