use std::collections::BTreeMap;

/// The values of `--image-overrides` and `--registry-overrides`.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// From the name of an image to what runs in its place.
    pub images: BTreeMap<String, String>,
    /// From the start of a reference to its replacement.
    pub registries: BTreeMap<String, String>,
}

impl Overrides {
    /// Replaces the longest source that ends at a boundary of `image`, once.
    pub fn rewrite_registry(&self, image: &str) -> String {
        let matches = self.registries.iter().filter_map(|(source, replacement)| {
            let source = source.trim_end_matches('/');
            let rest = image.strip_prefix(source).filter(|_| !source.is_empty())?;
            // After a bare host, a colon begins a port, and so another registry.
            let at_boundary = rest.is_empty()
                || rest.starts_with(['/', '@'])
                || rest.starts_with(':') && source.contains('/');
            at_boundary.then_some((replacement.trim_end_matches('/'), rest))
        });
        match matches.min_by_key(|(_, rest)| rest.len()) {
            Some((replacement, rest)) => format!("{replacement}{rest}"),
            None => image.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_source_that_ends_at_a_boundary_is_replaced_once() {
        let pairs = [
            ("a.io", "a.io/mirror"),
            ("a.io/x/etcd", "b.io/etcd"),
            ("c.io/", "a.io/"),
            ("", "d.io"),
        ];
        let registries = pairs.map(|(from, to)| (from.into(), to.into())).into();
        let overrides = Overrides {
            registries,
            ..Default::default()
        };
        let cases = [
            ("a.io/y:1", "a.io/mirror/y:1"),
            ("a.io/x/etcd:1", "b.io/etcd:1"),
            ("a.io/x/etcd-operator:1", "a.io/mirror/x/etcd-operator:1"),
            ("a.io:5000/y:1", "a.io:5000/y:1"),
            ("a.io.example/y:1", "a.io.example/y:1"),
            ("c.io/y:1", "a.io/y:1"),
        ];
        for (image, expected) in cases {
            assert_eq!(overrides.rewrite_registry(image), expected);
        }
    }
}
