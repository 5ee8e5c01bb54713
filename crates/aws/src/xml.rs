//! Answers in XML. They have no attributes of interest, and no text beside elements.

use roxmltree::{Document, Node};

const MAX_DEPTH: usize = 32;

/// A missing element reads as an empty one.
#[derive(Default)]
pub struct Element {
    name: String,
    pub text: String,
    pub children: Vec<Element>,
}

static MISSING: Element = Element {
    name: String::new(),
    text: String::new(),
    children: Vec::new(),
};

impl Element {
    pub fn parse(text: &str) -> Option<Self> {
        let text = Some(text.trim_start()).filter(|text| is_shallow(text))?;
        Some(Self::of(Document::parse(text).ok()?.root_element()))
    }

    fn of(node: Node) -> Self {
        Self {
            name: node.tag_name().name().into(),
            text: node.text().unwrap_or_default().into(),
            children: node
                .children()
                .filter(Node::is_element)
                .map(Self::of)
                .collect(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The first element at a path such as `Config/PrivateZone`.
    pub fn at(&self, path: &str) -> &Self {
        path.split('/').fold(self, |parent, name| {
            parent
                .children
                .iter()
                .find(|child| child.name == name)
                .unwrap_or(&MISSING)
        })
    }

    pub fn text_at(&self, path: &str) -> String {
        self.at(path).text.clone()
    }

    pub fn items(&self, path: &str) -> impl Iterator<Item = &Self> + use<'_> {
        self.at(path).children.iter()
    }
}

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// Parsing recurses. AWS sends no comments or CDATA, in which a false end tag could hide.
fn is_shallow(text: &str) -> bool {
    let mut depth = 0_usize;
    text.split('<').skip(1).all(|rest| {
        let is_empty = rest
            .split_once('>')
            .is_some_and(|(tag, _)| tag.ends_with('/'));
        match rest.chars().next() {
            Some('/') => depth = depth.saturating_sub(1),
            Some('?') => {}
            _ => depth += usize::from(!is_empty),
        }
        depth <= MAX_DEPTH
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_survives_escaping_and_what_is_missing_is_empty() {
        let text = format!(
            "\n<?xml version='1.0'?><R xmlns='n'><a><b>{}</b><b/></a></R>",
            escape("<&>")
        );
        let root = Element::parse(&text).unwrap();
        assert_eq!(
            (root.text_at("a/b").as_str(), root.items("a").count()),
            ("<&>", 2)
        );
        assert_eq!(
            (root.text_at("x/y").as_str(), root.items("x").count()),
            ("", 0)
        );
    }

    #[test]
    fn broken_and_bottomless_documents_are_refused() {
        let bottomless = "<a>".repeat(100_000) + &"</a>".repeat(100_000);
        for text in [
            "",
            "<a><b></a>",
            "<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>",
            &bottomless,
        ] {
            assert!(Element::parse(text).is_none());
        }
    }
}
