//! The operator's mirrors, for the pods that read releases themselves.

use super::Config;

impl Config<'_> {
    /// The value of their `--registry-overrides`.
    pub fn registry_override_list(&self) -> String {
        list(self.registry_overrides().collect())
    }

    /// The value of their `OPENSHIFT_IMG_OVERRIDES`.
    pub fn mirror_list(&self) -> String {
        let inherited = self
            .inherited("OPENSHIFT_IMG_OVERRIDES")
            .unwrap_or_default()
            .split(',');
        let mut pairs: Vec<_> = inherited
            .filter_map(|pair| pair.split_once('='))
            .chain(self.registry_overrides())
            .collect();
        pairs.sort_by_key(|(source, _)| *source);
        list(pairs)
    }

    fn registry_overrides(&self) -> impl Iterator<Item = (&str, &str)> {
        self.settings
            .overrides
            .registries
            .iter()
            .map(|(source, mirror)| (source.as_str(), mirror.as_str()))
    }
}

/// Go's flag for a map cannot be empty, so a lone `=` stands for none.
fn list(pairs: Vec<(&str, &str)>) -> String {
    let whole = pairs
        .into_iter()
        .filter(|(source, mirror)| !source.is_empty() && !mirror.is_empty());
    let items: Vec<_> = whole
        .map(|(source, mirror)| format!("{source}={mirror}"))
        .collect();
    if items.is_empty() {
        "=".into()
    } else {
        items.join(",")
    }
}
