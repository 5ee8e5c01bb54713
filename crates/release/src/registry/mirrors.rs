use std::convert::Infallible;
use std::str::FromStr;

use crate::Overrides;

/// Other places to ask for an image, before its own registry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mirrors(Vec<(String, String)>);

impl Mirrors {
    /// Those of `OPENSHIFT_IMG_OVERRIDES`.
    pub fn from_environment() -> Self {
        let Ok(mirrors) = std::env::var("OPENSHIFT_IMG_OVERRIDES")
            .unwrap_or_default()
            .parse();
        mirrors
    }

    /// `mirror` is asked after those already known.
    pub fn add(&mut self, source: &str, mirror: &str) {
        if !source.is_empty() && !mirror.is_empty() {
            self.0.push((source.into(), mirror.into()));
        }
    }

    /// The names to try, in order. The last is `image`.
    pub(crate) fn candidates(&self, image: &str) -> Vec<String> {
        let mut names = Vec::new();
        for pair in &self.0 {
            let name = Overrides {
                registries: [pair.clone()].into(),
                ..Default::default()
            }
            .rewrite_registry(image);
            if name != image && !names.contains(&name) {
                names.push(name);
            }
        }
        names.push(image.into());
        names
    }
}

impl<S: AsRef<str>> Extend<(S, S)> for Mirrors {
    fn extend<I: IntoIterator<Item = (S, S)>>(&mut self, pairs: I) {
        pairs
            .into_iter()
            .for_each(|(source, mirror)| self.add(source.as_ref(), mirror.as_ref()));
    }
}

/// `source=mirror,...`. A source may repeat. What is not a pair is skipped, as in HyperShift.
impl FromStr for Mirrors {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let mut mirrors = Self::default();
        let pairs = text
            .split(',')
            .filter_map(|pair| pair.trim().split_once('='));
        mirrors.extend(pairs.filter(|(_, mirror)| !mirror.contains('=')));
        Ok(mirrors)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mirrors_that_match_at_a_boundary_come_in_order_and_then_the_source() {
        let Ok(mirrors) =
            "a.io/x=z.io/1,=,odd,a=b=c,a.io/xy=no.io,a.i=no.io,a.io=b.io,a.io/x=z.io/1,"
                .parse::<Mirrors>();
        assert_eq!(
            mirrors.candidates("a.io/x/y:1"),
            ["z.io/1/y:1", "b.io/x/y:1", "a.io/x/y:1"]
        );
        assert_eq!(mirrors.candidates("c.io/a.io/x:1"), ["c.io/a.io/x:1"]);
        assert_eq!("=".parse(), Ok(Mirrors::default()));
    }
}
