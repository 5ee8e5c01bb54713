//! Changes one value in a text that a person keeps. Comments, order, quotes and line ends stay.

use std::ops::Range;

use anyhow::Context;
use serde_json::Value;

use super::outline::{self, Node, Shape};
use super::{documents, to_string};

/// One step on the way to a value.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Key(&'a str),
    /// The length of a list stands for a new last item.
    Index(usize),
}

/// Sets a field of the first document, or adds an item to a list there. Missing parents are made.
///
/// The result is read again, and must say just what `text` said but for that value. So an edit that
/// would also change something else, as through an alias, fails.
pub fn set(text: &str, path: &[Step], value: &Value) -> anyhow::Result<String> {
    let mut expected = documents(text)?;
    if expected.is_empty() {
        expected.push(Value::Null);
    }
    let edited = put(&mut expected[0], path, value).and_then(|()| Text(text).set(path, value));
    edited
        .filter(|edited| documents(edited).is_ok_and(|found| found == expected))
        .context("that would change more than intended, because of an alias or an unusual layout")
}

fn put(target: &mut Value, path: &[Step], value: &Value) -> Option<()> {
    let (step, rest) = match path.split_first() {
        Some(split) if !target.is_null() => split,
        _ => {
            *target = nested(path, value);
            return Some(());
        }
    };
    let child = match *step {
        Step::Key(key) => target.as_object_mut()?.entry(key).or_insert(Value::Null),
        Step::Index(index) => {
            let items = target.as_array_mut()?;
            items.extend((index == items.len()).then_some(Value::Null));
            items.get_mut(index)?
        }
    };
    put(child, rest, value)
}

fn nested(path: &[Step], value: &Value) -> Value {
    let wrap = |inner, step: &Step| match *step {
        Step::Key(key) => Value::from_iter([(key, inner)]),
        Step::Index(_) => Value::from_iter([inner]),
    };
    path.iter().rev().fold(value.clone(), wrap)
}

#[derive(Clone, Copy)]
struct Text<'a>(&'a str);

impl Text<'_> {
    fn set(self, mut path: &[Step], value: &Value) -> Option<String> {
        let root = outline::first_document(self.0).filter(|root| root.shape != Shape::Omitted);
        let Some(root) = root else {
            return self.add_block(self.0.len(), 0, &nested(path, value));
        };
        let mut parent = &root;
        loop {
            let (step, rest) = path.split_first()?;
            let found = match *step {
                Step::Key(name) => (parent.children.as_chunks::<2>().0.iter())
                    .find(|[key, _]| key.text == name)
                    .map(|[key, child]| (Some(key), child)),
                Step::Index(index) => parent.children.get(index).map(|child| (None, child)),
            };
            match found {
                None => return self.extend(parent, &nested(path, value)),
                Some((key, child)) if rest.is_empty() || child.children.is_empty() => {
                    return self.replace(parent, key?, child, &nested(rest, value));
                }
                Some((_, child)) => (parent, path) = (child, rest),
            }
        }
    }

    /// `addition` is a collection with the one new entry.
    fn extend(self, collection: &Node, addition: &Value) -> Option<String> {
        let last = match collection.shape {
            Shape::Mapping => collection.children.iter().nth_back(1),
            _ => collection.children.last(),
        };
        if collection.is_flow {
            let json = addition.to_string();
            let entry = json.get(1..json.len() - 1)?;
            let Some(last) = last else {
                let inside = collection.range.start + 1;
                return Some(self.splice(inside..inside, entry));
            };
            let (before, end) = (
                &self.0[..last.range.start],
                collection.children.last()?.range.end,
            );
            let gap = &before[before.trim_end().len()..];
            return Some(self.splice(end..end, &format!(",{gap}{entry}")));
        }
        let start = last?.range.start;
        let indent = match collection.shape {
            Shape::Mapping => self.column(start),
            _ => (self.0[..start].rsplit(['\n', '\r']))
                .find(|line| line.trim_start().starts_with('-'))?
                .find('-')?,
        };
        self.add_block(collection.range.end, indent, addition)
    }

    fn replace(self, mapping: &Node, key: &Node, old: &Node, value: &Value) -> Option<String> {
        let after_colon = key.range.end + self.0[key.range.end..].find(':')? + 1;
        let range = match old.shape {
            Shape::Omitted => after_colon..after_colon,
            Shape::Mapping | Shape::Sequence if !old.is_flow => after_colon..old.range.end,
            _ => self.0[..old.range.start].trim_end_matches(' ').len()..old.range.end,
        };
        let is_scalar = !value.is_object() && !value.is_array();
        if mapping.is_flow || is_scalar {
            let plain = to_string(value).ok()?;
            let plain = Some(plain.trim_end().to_owned());
            let plain = plain.filter(|plain| !mapping.is_flow && !plain.contains('\n'));
            // A value on a line of its own keeps its indentation.
            let gap = " ".repeat(old.range.start.saturating_sub(range.start).max(1));
            let gap = if range.start == after_colon {
                " "
            } else {
                &gap
            };
            let written = plain.unwrap_or_else(|| value.to_string());
            return Some(self.splice(range, &format!("{gap}{written}")));
        }
        // As kubectl writes them, a list's dashes are under its key.
        let indent = self.column(key.range.start) + if value.is_object() { 2 } else { 0 };
        Text(&self.splice(range.clone(), "")).add_block(range.start, indent, value)
    }

    /// Adds lines below the one that `position` is in, and below the deeper comments that follow it.
    fn add_block(self, position: usize, indent: usize, value: &Value) -> Option<String> {
        let mut end = self.end_of_line(position);
        let is_deeper_comment = |line: &str| {
            line.trim_start().starts_with('#') && line.find('#').is_some_and(|at| at > indent)
        };
        while is_deeper_comment(&self.0[end..self.end_of_line(end)]) {
            end = self.end_of_line(end);
        }
        let newline = ["\r\n", "\r"].into_iter().find(|one| self.0.contains(one));
        let newline = newline.unwrap_or("\n");
        let is_open = end > 0 && !self.0[..end].ends_with(['\n', '\r']);
        let mut block = String::from(if is_open { newline } else { "" });
        for line in to_string(value).ok()?.lines() {
            block += &format!("{}{line}{newline}", " ".repeat(indent));
        }
        Some(self.splice(end..end, &block))
    }

    /// It is past the line break.
    fn end_of_line(self, position: usize) -> usize {
        match self.0[position..]
            .find(['\n', '\r'])
            .map(|at| position + at)
        {
            Some(at) if self.0[at..].starts_with("\r\n") => at + 2,
            Some(at) => at + 1,
            None => self.0.len(),
        }
    }

    fn column(self, position: usize) -> usize {
        position
            - self.0[..position]
                .rfind(['\n', '\r'])
                .map_or(0, |at| at + 1)
    }

    fn splice(self, range: Range<usize>, new: &str) -> String {
        [&self.0[..range.start], new, &self.0[range.end..]].concat()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::Step::{Index, Key};
    use super::*;

    #[test]
    fn an_item_is_added_in_the_style_of_its_list_and_all_else_stays() {
        let cases = [
            ("", 0, "l:\n- a: new\n"),
            ("# só\n---", 0, "# só\n---\nl:\n- a: new\n"),
            ("k: 'v' # c", 0, "k: 'v' # c\nl:\n- a: new\n"),
            ("l: # c\nk:\n", 0, "l: # c\n- a: new\nk:\n"),
            ("l: null # c\nk: v\n", 0, "l: # c\n- a: new\nk: v\n"),
            ("l: [] # c\r\nk: v\r\n", 0, "l: # c\r\n- a: new\r\nk: v\r\n"),
            (
                "l:\n  - a: \"é\" # c\n    # b: 1\n\n# k\nk: 010\n",
                1,
                "l:\n  - a: \"é\" # c\n    # b: 1\n  - a: new\n\n# k\nk: 010\n",
            ),
            (
                "l:\n- a: |\n    x\nk: v\n",
                1,
                "l:\n- a: |\n    x\n- a: new\nk: v\n",
            ),
            (
                "l:\n- a:\n---\nl: []\n",
                1,
                "l:\n- a:\n- a: new\n---\nl: []\n",
            ),
            (
                "l:\n- &x {a: 1}\n- *x\n",
                2,
                "l:\n- &x {a: 1}\n- *x\n- a: new\n",
            ),
            (
                "l: [ \"x\" , ] # c\n",
                1,
                "l: [ \"x\", {\"a\":\"new\"} , ] # c\n",
            ),
            ("{}", 0, r#"{"l":[{"a":"new"}]}"#),
            (
                "{\n\t\"l\": [\n\t\t{}\n\t]\n}",
                1,
                "{\n\t\"l\": [\n\t\t{},\n\t\t{\"a\":\"new\"}\n\t]\n}",
            ),
        ];
        for (text, length, expected) in cases {
            let edited = set(text, &[Key("l"), Index(length)], &json!({ "a": "new" }));
            assert_eq!(edited.ok().as_deref(), Some(expected), "{text:?}");
        }
    }

    #[test]
    fn a_value_is_replaced_in_its_place() {
        let cases = [
            ("a: 'old' # c\nb: 1\n", json!("new"), "a: new # c\nb: 1\n"),
            ("a:\n  old\nb: 1\n", json!("new"), "a:\n  new\nb: 1\n"),
            ("a:\nb: 1\n", json!("x\ny"), "a: \"x\\ny\"\nb: 1\n"),
            (
                "a:\n  x: 1\n# c\nb: 1\n",
                json!({ "z": 2 }),
                "a:\n  z: 2\n# c\nb: 1\n",
            ),
            (
                r#"{"a": "old", "b": 1}"#,
                json!("new"),
                r#"{"a": "new", "b": 1}"#,
            ),
        ];
        for (text, value, expected) in cases {
            let edited = set(text, &[Key("a")], &value);
            assert_eq!(edited.ok().as_deref(), Some(expected), "{text:?}");
        }
    }

    #[test]
    fn what_an_alias_shares_is_not_changed() {
        for text in ["a: &x {k: 1}\nb: *x\n", "b: &x {k: 1, l: 2}\na: *x\n"] {
            assert!(set(text, &[Key("a"), Key("k")], &json!(2)).is_err());
        }
    }

    proptest! {
        #[test]
        fn no_text_makes_it_panic(text in r#"(l|a|é|: |:|- |\n|\r| |\t|#|\[|\]|\{|\}|,|"|~|\||&x |\*x|\? |---){0,14}"#) {
            for path in [&[Key("l"), Index(1)][..], &[Key("l"), Index(0), Key("a")], &[Key("a")]] {
                let _ = set(&text, path, &json!("new"));
            }
        }
    }
}
