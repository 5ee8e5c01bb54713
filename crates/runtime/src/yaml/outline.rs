//! Where each node of a YAML or JSON text lies.

use std::ops::Range;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A scalar or an alias.
    Leaf,
    /// A value that is left out, as in `key:`. Its range is empty, and follows the key.
    Omitted,
    Sequence,
    Mapping,
}

pub struct Node {
    pub shape: Shape,
    /// In bytes, without the comments and blank space that follow it.
    pub range: Range<usize>,
    /// Whether it is written in brackets or braces.
    pub is_flow: bool,
    /// Of a scalar.
    pub text: String,
    /// A mapping's keys and values take turns.
    pub children: Vec<Node>,
}

/// The first document. The text must have passed [`super::documents`], which bounds its depth.
pub fn first_document(text: &str) -> Option<Node> {
    let (mut open, mut end) = (Vec::<Node>::new(), 0);
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let Range { start, end: stop } = span.byte_range().unwrap_or(end..end);
        let source = text.get(start..stop).unwrap_or_default().trim_end();
        let node = |shape, range, is_flow| Node {
            shape,
            range,
            is_flow,
            text: String::new(),
            children: Vec::new(),
        };
        let range = start..start + source.len();
        let whole = match event {
            Event::SequenceStart(style, ..) | Event::MappingStart(style, ..) => {
                let is_sequence = matches!(event, Event::SequenceStart(..));
                let shape = if is_sequence {
                    Shape::Sequence
                } else {
                    Shape::Mapping
                };
                open.push(node(shape, range, style == StructureStyle::Flow));
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let mut collection = open.pop()?;
                collection.range.end = if collection.is_flow { start + 1 } else { end };
                collection
            }
            // The parser makes up the text of a value that is left out.
            Event::Scalar(value, ScalarStyle::Plain, ..)
                if value.is_empty() || value == "~" && source != "~" =>
            {
                node(Shape::Omitted, end..end, false)
            }
            Event::Scalar(value, ..) => Node {
                text: value.into_owned(),
                ..node(Shape::Leaf, range, false)
            },
            Event::Alias(_) => node(Shape::Leaf, range, false),
            _ => continue,
        };
        end = whole.range.end;
        match open.last_mut() {
            Some(parent) => parent.children.push(whole),
            None => return Some(whole),
        }
    }
    None
}
