//! As much of systemd's unit files as it takes to start a kubelet: `Environment`, `EnvironmentFile`,
//! `ExecStartPre` and `ExecStart`, with drop-ins. Every other setting is passed over.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, bail, ensure};

use crate::files;

pub const UNITS: &str = "/etc/systemd/system";

type Environment = BTreeMap<String, String>;

/// One of the commands that start a service. The last is the service itself.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Step {
    pub program: String,
    pub arguments: Vec<String>,
    pub environment: Environment,
    pub may_fail: bool,
}

pub fn steps(folder: &Path, service: &str) -> anyhow::Result<Vec<Step>> {
    let (unit, drop_ins) = (
        folder.join(format!("{service}.service")),
        folder.join(format!("{service}.service.d")),
    );
    let mut texts =
        vec![files::read(&unit)?.with_context(|| format!("there is no {}", unit.display()))?];
    for name in files::list(&drop_ins)?
        .iter()
        .filter(|name| name.ends_with(".conf"))
    {
        texts.extend(files::read(&drop_ins.join(name))?);
    }
    let settings = Settings::of(&texts);
    settings
        .steps()
        .with_context(|| format!("cannot follow {}", unit.display()))
}

/// The values of each key in `[Service]`.
struct Settings(BTreeMap<String, Vec<String>>);

impl Settings {
    fn of(texts: &[String]) -> Self {
        let mut settings = BTreeMap::<_, Vec<_>>::new();
        for text in texts {
            let mut in_service = false;
            for line in lines(text) {
                if line.starts_with('[') {
                    in_service = line == "[Service]";
                } else if let Some((key, value)) = line.split_once('=').filter(|_| in_service) {
                    let values = settings.entry(key.trim().to_owned()).or_default();
                    match value.trim() {
                        "" => values.clear(),
                        value => values.push(value.replace("%%", "%")),
                    }
                }
            }
        }
        Self(settings)
    }

    fn all(&self, key: &str) -> &[String] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    fn steps(&self) -> anyhow::Result<Vec<Step>> {
        let (environment, main) = (self.environment()?, self.all("ExecStart"));
        ensure!(
            main.len() == 1,
            "it has {} ExecStart lines, and needs one",
            main.len()
        );
        self.all("ExecStartPre")
            .iter()
            .chain(main)
            .map(|line| step(line, &environment))
            .collect()
    }

    fn environment(&self) -> anyhow::Result<Environment> {
        let mut environment = Environment::new();
        for line in self.all("Environment") {
            let words = words(line)?;
            let pairs = words.iter().filter_map(|word| word.split_once('='));
            environment.extend(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
        for entry in self.all("EnvironmentFile") {
            let path = entry.trim_start_matches('-');
            let text = files::read(Path::new(path))?;
            ensure!(text.is_some() || path != entry, "there is no {path}");
            for line in lines(&text.unwrap_or_default()) {
                let Some((name, value)) = line.split_once('=') else {
                    continue;
                };
                let value = value.trim();
                let unquoted = ['"', '\'']
                    .iter()
                    .find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote));
                environment.insert(name.trim().to_owned(), unquoted.unwrap_or(value).to_owned());
            }
        }
        Ok(environment)
    }
}

/// Without comments, and joined where they end in a backslash.
fn lines(text: &str) -> Vec<String> {
    let kept: Vec<_> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with(['#', ';']))
        .collect();
    kept.join("\n")
        .replace("\\\n", " ")
        .lines()
        .map(str::to_owned)
        .collect()
}

fn step(line: &str, environment: &Environment) -> anyhow::Result<Step> {
    let command = line.trim_start_matches(['-', '+', '!']);
    let may_fail = line[..line.len() - command.len()].contains('-');
    let mut given = words(command)?.into_iter();
    let program = given.next().context("a command is empty")?;
    let value = |name: &str| environment.get(name).map_or("", String::as_str);
    let is_name = |name: &&str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let mut arguments = Vec::new();
    for word in given {
        match word.strip_prefix('$').filter(is_name) {
            Some(name) => arguments.extend(words(value(name))?),
            None => arguments.push(expand(&word, value)),
        }
    }
    Ok(Step {
        program,
        arguments,
        environment: environment.clone(),
        may_fail,
    })
}

/// Fills in `${NAME}`, which stays one word, and `$$`.
fn expand<'a>(word: &str, value: impl Fn(&str) -> &'a str) -> String {
    let (mut expanded, mut rest) = (String::new(), word);
    while let Some((before, after)) = rest.split_once('$') {
        let (text, remainder) = match after
            .strip_prefix('{')
            .and_then(|after| after.split_once('}'))
        {
            Some((name, remainder)) => (value(name), remainder),
            None => ("$", after.strip_prefix('$').unwrap_or(after)),
        };
        expanded.extend([before, text]);
        rest = remainder;
    }
    expanded + rest
}

fn words(line: &str) -> anyhow::Result<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\\', _) => word
                .get_or_insert_default()
                .extend(characters.next().map(|escaped| match escaped {
                    'n' => '\n',
                    't' => '\t',
                    same => same,
                })),
            ('"' | '\'', None) => (quote, word) = (Some(character), word.or(Some(String::new()))),
            (_, Some(open)) if character == open => quote = None,
            (_, None) if character.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    if let Some(open) = quote {
        bail!("a {open} is never closed");
    }
    words.extend(word);
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(files: &[(&str, &str)]) -> anyhow::Result<Vec<String>> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let text = text.replace("HERE", folder.path().to_str().unwrap());
            files::write(&folder.path().join(name), files::Access::Everyone, text).unwrap();
        }
        let shown = |step: Step| format!("{} {} {:?}", step.may_fail, step.program, step.arguments);
        Ok(steps(folder.path(), "k")?.into_iter().map(shown).collect())
    }

    #[test]
    fn variables_come_from_the_unit_and_its_files_and_only_a_bare_one_is_split() {
        let unit = "[Unit]\nExecStart=/no\n[Service]\nEnvironment=\"A=1 2\" B=unit\nEnvironmentFile=-HERE/absent\n\
                    EnvironmentFile=HERE/env\nExecStartPre=-/bin/pre 'a b' \"\"\n\
                    ExecStart=/bin/k $A \\\n# why\n --a=${A} $B $UNSET $$A 5%%\n";
        assert_eq!(
            commands(&[("k.service", unit), ("env", "# B=no\nB=\"--x --y\"\n")]).unwrap(),
            [
                r#"true /bin/pre ["a b", ""]"#,
                r#"false /bin/k ["1", "2", "--a=1 2", "--x", "--y", "$A", "5%"]"#
            ]
        );
    }

    #[test]
    fn a_drop_in_adds_to_a_setting_or_empties_it() {
        let files = [
            ("k.service", "[Service]\nExecStartPre=/a\nExecStart=/old\n"),
            (
                "k.service.d/10.conf",
                "[Service]\nExecStartPre=/b\nExecStart=\nExecStart=/new\n",
            ),
            ("k.service.d/20.conf.off", "[Service]\nExecStart=/never\n"),
        ];
        assert_eq!(
            commands(&files).unwrap(),
            ["false /a []", "false /b []", "false /new []"]
        );
    }

    #[test]
    fn a_unit_that_cannot_be_followed_says_why() {
        for (name, text, complaint) in [
            ("other.service", "", "there is no"),
            ("k.service", "", "it has 0 ExecStart lines"),
            (
                "k.service",
                "[Service]\nExecStart=/k 'open\n",
                "a ' is never closed",
            ),
            (
                "k.service",
                "[Service]\nEnvironmentFile=HERE/absent\nExecStart=/k\n",
                "/absent",
            ),
        ] {
            let error = format!("{:#}", commands(&[(name, text)]).unwrap_err());
            assert!(error.contains(complaint), "{error}");
        }
    }
}
