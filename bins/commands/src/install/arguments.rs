//! The operator's command line, of which `install` has two flags as its own.

pub const SCOPE_FLAG: &str = "--scope";
pub const PULL_SECRET_FLAG: &str = "--pull-secret";

/// A flag that is not given is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Arguments {
    pub scope: String,
    pub pull_secret: String,
    pub further: Vec<String>,
}

impl Arguments {
    pub fn parse(words: &[impl AsRef<str>]) -> Self {
        let (mut arguments, mut words) = (Self::default(), words.iter().map(AsRef::as_ref));
        while let Some(word) = words.next() {
            let (name, value) = word.split_once('=').unzip();
            let field = match name.unwrap_or(word) {
                SCOPE_FLAG => &mut arguments.scope,
                PULL_SECRET_FLAG => &mut arguments.pull_secret,
                _ => {
                    arguments.further.push(word.into());
                    continue;
                }
            };
            *field = value.or_else(|| words.next()).unwrap_or_default().into();
        }
        arguments
    }

    pub fn words(&self) -> Vec<String> {
        [
            (SCOPE_FLAG, &self.scope),
            (PULL_SECRET_FLAG, &self.pull_secret),
        ]
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(flag, value)| format!("{flag}={value}"))
        .chain(self.further.iter().cloned())
        .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_of_a_flag_are_read_and_other_words_keep_their_order() {
        let given = ["--a", "b", "--pull-secret", "p", "--c=--scope", "--scope=s"];
        assert_eq!(
            Arguments::parse(&given).words(),
            ["--scope=s", "--pull-secret=p", "--a", "b", "--c=--scope"]
        );
    }
}
