//! Files of manifests, as people save them.

use std::io::Read;

use anyhow::{Context, bail, ensure};
use flate2::read::MultiGzDecoder;
use hostplane_runtime::{text, yaml};
use serde_json::Value;

use super::object::Given;
use crate::object::Fields;

/// Of all that one [`Reader`] reads, once it is unpacked.
pub const MAX_MIB: u64 = 8;
const GZIP: &[u8] = &[0x1f, 0x8b];

/// Reads the files of one ConfigMap, which share its limits.
#[derive(Default)]
pub struct Reader {
    budget: yaml::Budget,
    bytes_read: u64,
}

impl Reader {
    /// The file is YAML or JSON, and may be compressed with gzip. No error quotes a Secret's value.
    pub fn objects(&mut self, file: &[u8]) -> anyhow::Result<Vec<Given>> {
        let text = text::decode(&self.unpacked(file)?)?;
        let mut objects = Vec::new();
        for document in yaml::documents_within(&text, &mut self.budget)? {
            collect(document, &mut objects).with_context(|| match objects.last() {
                Some(last) => format!("the object after {}", last.address),
                None => "the first object".into(),
            })?;
        }
        Ok(objects)
    }

    fn unpacked(&mut self, file: &[u8]) -> anyhow::Result<Vec<u8>> {
        let source: Box<dyn Read> = match file.starts_with(GZIP) {
            true => Box::new(MultiGzDecoder::new(file)),
            false => Box::new(file),
        };
        let (left, mut bytes) = ((MAX_MIB << 20).saturating_sub(self.bytes_read), Vec::new());
        let outcome = source.take(left + 1).read_to_end(&mut bytes);
        self.bytes_read += bytes.len() as u64;
        outcome.context("its gzip is damaged")?;
        ensure!(
            bytes.len() as u64 <= left,
            "the manifests of one ConfigMap exceed {MAX_MIB} MiB"
        );
        Ok(bytes)
    }
}

fn collect(document: Value, objects: &mut Vec<Given>) -> anyhow::Result<()> {
    let Value::Object(mut fields) = document else {
        bail!("expected a map with apiVersion, kind and metadata");
    };
    let is_list = fields
        .get("kind")
        .is_some_and(|kind| kind.text().ends_with("List"));
    match fields.get_mut("items").filter(|_| is_list) {
        Some(Value::Array(items)) => items.drain(..).try_for_each(|item| collect(item, objects)),
        Some(Value::Null) => Ok(()),
        _ => Given::new(fields).map(|object| objects.push(object)),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::write::GzEncoder;
    use serde_json::json;

    use super::*;

    const TEXT: &str = "---
# Nothing is here.
---
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Secret
  metadata: { name: a, namespace: b, uid: c, resourceVersion: '1' }
  data: { old: b2xk }
  stringData:
    key: |
      first line
      hunter2
---
apiVersion: a.test/v1
kind: AllowList
metadata: { name: d }
status: {}
---
";

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn a_file_gives_the_same_objects_however_it_was_saved() {
        let windows = format!("\u{feff}{}", TEXT.replace('\n', "\r\n"));
        let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let data = json!({ "old": "b2xk", "key": "Zmlyc3QgbGluZQpodW50ZXIyCg==" });
        let expected = [
            json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "a", "namespace": "b" }, "data": data }),
            json!({ "apiVersion": "a.test/v1", "kind": "AllowList", "metadata": { "name": "d" } }),
        ];
        for file in [TEXT.into(), gzip(TEXT.as_bytes()), utf16, windows.into()] {
            let objects = Reader::default().objects(&file).unwrap();
            assert_eq!(
                Vec::from_iter(objects.into_iter().map(|one| one.body)),
                expected
            );
        }
    }

    #[test]
    fn a_fault_is_named_and_no_message_has_a_secrets_value() {
        let mut cut = gzip(TEXT.as_bytes());
        cut.truncate(40);
        for (file, cause) in [
            (b"hunter2".into(), "the first object: expected a map"),
            (
                TEXT.replace("{ name: d }", "{}").into(),
                "after Secret b/a: it has no metadata.name",
            ),
            (
                TEXT.replace("b2xk", "hunter2").into(),
                "Secret b/a: data.old is not in base64",
            ),
            (
                TEXT.replace("b2xk", "[hunter2]").into(),
                "data.old is not text",
            ),
            (TEXT.replace("b2xk", "'hunter2").into(), "line"),
            (cut, "its gzip is damaged"),
            (gzip(&vec![b' '; (8 << 20) + 1]), "exceed 8 MiB"),
        ] {
            let error = format!("{:#}", Reader::default().objects(&file).err().unwrap());
            assert!(
                error.contains(cause) && !error.contains("hunter2"),
                "{error}"
            );
        }
        let secret = Reader::default()
            .objects(TEXT.as_bytes())
            .unwrap()
            .remove(0);
        assert_eq!(
            secret.redact("no hunter2 or b2xk".into()),
            "no <redacted> or <redacted>"
        );
    }
}
