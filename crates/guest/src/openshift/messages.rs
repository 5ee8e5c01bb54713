//! How a condition's message names objects.

use hostplane_engine::Live;

const NAMES_IN_A_MESSAGE: usize = 3;

/// `NAMESPACE/NAME`, or the name alone.
pub fn full_name(object: &Live) -> String {
    match object.namespace() {
        "" => object.name().into(),
        _ => object.subject().to_string(),
    }
}

/// For a message that stays short, and the same while the items do.
pub fn some_of(mut items: Vec<String>) -> String {
    items.sort();
    match items.len().saturating_sub(NAMES_IN_A_MESSAGE) {
        0 => items.join(", "),
        more => format!("{} and {more} more", items[..NAMES_IN_A_MESSAGE].join(", ")),
    }
}
