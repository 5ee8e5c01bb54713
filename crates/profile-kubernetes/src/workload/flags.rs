//! A program's command line: ours, and what the user adds to it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use anyhow::bail;
use hostplane_control_plane::annotations::ExtraFlag;
use hostplane_objects::literal;

#[derive(Default)]
pub struct Flags {
    ours: Vec<(&'static str, String)>,
    reserved: BTreeSet<&'static str>,
    lists: BTreeMap<&'static str, List>,
}

/// A flag with several values, to which the user's add.
struct List {
    ours: Vec<String>,
    /// The flag is given once for each value, and a comma is part of a value.
    is_repeated: bool,
}

impl List {
    /// Ours come first, unless the user names them too: `GATE=false` and `-CONTROLLER` replace ours of that name.
    fn with(&self, name: &str, extra: &[ExtraFlag]) -> Vec<String> {
        let given = extra.iter().filter(|flag| flag.name == name);
        let theirs: Vec<_> = match self.is_repeated {
            true => given.filter_map(|flag| flag.value.as_deref()).collect(),
            false => given.flat_map(ExtraFlag::items).collect(),
        };
        let subject = |item: &str| {
            item.trim_start_matches('-')
                .split('=')
                .next()
                .map(String::from)
        };
        let ours = self.ours.iter().map(String::as_str);
        let mut all: Vec<_> = ours
            .filter(|own| theirs.iter().all(|item| subject(item) != subject(own)))
            .chain(theirs.clone())
            .collect();
        // The controller manager takes the first mention of a controller, under any of its names.
        all.sort_by_key(|item| !item.starts_with('-'));
        if self.is_repeated || all.is_empty() {
            all.into_iter().map(literal).collect()
        } else {
            vec![literal(&all.join(","))]
        }
    }
}

impl Flags {
    /// A flag on which the rest of the control plane relies. The user cannot set it.
    pub fn fix(&mut self, name: &'static str, value: impl Display) {
        self.fix_template(name, literal(&value.to_string()));
    }

    /// As [`Self::fix`], with a value in which the kubelet expands `$(VARIABLE)`.
    pub fn fix_template(&mut self, name: &'static str, template: String) {
        self.reserve(name);
        self.ours.push((name, template));
    }

    /// The two flags for a certificate and its key.
    pub fn fix_pair(&mut self, names: [&'static str; 2], (certificate, key): (String, String)) {
        self.fix(names[0], certificate);
        self.fix(names[1], key);
    }

    /// A default, which the user's own value replaces.
    pub fn prefer(&mut self, name: &'static str, value: impl Display) {
        self.ours.push((name, literal(&value.to_string())));
    }

    /// A list with commas between its items, to which the user's add.
    pub fn list(&mut self, name: &'static str, items: impl IntoIterator<Item = impl ToString>) {
        let ours = items.into_iter().map(|item| item.to_string()).collect();
        self.lists.insert(
            name,
            List {
                ours,
                is_repeated: false,
            },
        );
    }

    /// A flag that the user may give again, with further values.
    pub fn repeatable(&mut self, name: &'static str, value: impl Display) {
        self.lists.insert(
            name,
            List {
                ours: vec![value.to_string()],
                is_repeated: true,
            },
        );
    }

    pub fn reserve(&mut self, name: &'static str) {
        self.reserved.insert(name);
    }

    pub fn with(&self, extra: &[ExtraFlag]) -> anyhow::Result<Vec<String>> {
        if let Some(flag) = extra
            .iter()
            .find(|flag| self.reserved.contains(flag.name.as_str()))
        {
            bail!(
                "--{} is managed by the operator and cannot be set",
                flag.name
            );
        }
        let ours = self
            .ours
            .iter()
            .filter(|(name, _)| extra.iter().all(|flag| flag.name != *name));
        let lists = self.lists.iter().flat_map(|(name, list)| {
            list.with(name, extra)
                .into_iter()
                .map(|value| (*name, value))
        });
        let mut ours: Vec<_> = ours
            .cloned()
            .chain(lists)
            .map(|(name, value)| (format!("--{name}="), value))
            .collect();
        // The order of our own declarations must not be able to restart a pod. That of one flag's values counts.
        ours.sort_by(|a, b| a.0.cmp(&b.0));
        let mut arguments: Vec<_> = ours
            .into_iter()
            .map(|(name, value)| name + &value)
            .collect();
        let others = extra
            .iter()
            .filter(|flag| !self.lists.contains_key(flag.name.as_str()));
        arguments.extend(others.map(|ExtraFlag { name, value }| match value {
            Some(value) => format!("--{name}={}", literal(value)),
            None => format!("--{name}"),
        }));
        Ok(arguments)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(annotation: &str) -> anyhow::Result<Vec<String>> {
        let mut flags = Flags::default();
        flags.fix("data-dir", "/data");
        flags.prefer("v", 0);
        flags.with(&ExtraFlag::parse_lines(annotation)?)
    }

    #[test]
    fn a_users_flag_replaces_a_default_and_its_text_stays_text() {
        let arguments = merged("--v=4\r\n\n  --prefix=$(POD_NAME) a=b\n--quiet").unwrap();
        assert_eq!(
            arguments,
            [
                "--data-dir=/data",
                "--v=4",
                "--prefix=$$(POD_NAME) a=b",
                "--quiet"
            ]
        );
    }

    #[test]
    fn a_users_list_adds_to_ours() {
        let mut flags = Flags::default();
        flags.list("controllers", ["*", "signer", "cleaner"]);
        flags.list("gates", ["A=true", "B=true"]);
        flags.list("mode", ["Node", "RBAC"]);
        flags.list("none", [""; 0]);
        flags.repeatable("issuer", "https://a");
        let with = |text: &str| {
            flags
                .with(&ExtraFlag::parse_lines(text).unwrap())
                .unwrap()
                .join(" ")
        };
        assert_eq!(
            with(
                "--controllers=-signer\n--gates=B=false,C=true\n--mode=Webhook\n--issuer=https://b,c"
            ),
            "--controllers=-signer,*,cleaner --gates=A=true,B=false,C=true --issuer=https://a --issuer=https://b,c --mode=Node,RBAC,Webhook"
        );
        assert_eq!(
            with("--mode=Node,Webhook\n--mode=RBAC\n--issuer=https://b\n--issuer=https://a"),
            "--controllers=*,signer,cleaner --gates=A=true,B=true --issuer=https://b --issuer=https://a --mode=Node,Webhook,RBAC"
        );
    }

    #[test]
    fn a_fixed_flag_is_refused_in_either_spelling() {
        for annotation in ["--data-dir=/x", "--data_dir=/x"] {
            assert!(
                merged(annotation)
                    .unwrap_err()
                    .to_string()
                    .starts_with("--data-dir is managed")
            );
        }
    }

    #[test]
    fn a_bad_line_is_named_but_not_quoted() {
        assert_eq!(
            merged("--v=1\n--token hunter2").unwrap_err().to_string(),
            "line 2 is not --flag=value"
        );
    }
}
