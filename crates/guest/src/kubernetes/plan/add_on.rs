//! Components that a setting switches on and off.

use hostplane_api::workers::{AddOn, ClusterSettings};
use hostplane_engine::{Component, ComponentName};

/// `build` gets the add-on's image. Without one, all that it would make is unwanted.
pub fn add_on(
    settings: &ClusterSettings,
    which: AddOn,
    name: &'static str,
    build: impl FnOnce(&mut Component, &str),
) -> Component {
    let image = settings.add_ons.get(&which);
    let mut component = Component::new(ComponentName(name));
    build(&mut component, image.map_or("", String::as_str));
    if image.is_some() {
        component
    } else {
        removal(component)
    }
}

/// Pods go before what they use.
pub fn removal(component: Component) -> Component {
    let made = component
        .objects
        .iter()
        .rev()
        .map(|object| object.id().clone());
    Component {
        unwanted: made.chain(component.unwanted).collect(),
        ..Component::new(component.name)
    }
}
