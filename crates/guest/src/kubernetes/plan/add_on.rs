//! Components that a setting switches on and off.

use hostplane_engine::{Component, ComponentName, Data, Lister, Manifest, ObjectId};

/// `build` gets the add-on's image. Without one, all that it would make is unwanted.
pub fn add_on(
    name: &'static str,
    image: Option<&String>,
    build: impl FnOnce(&mut Component, &str),
) -> Component {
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

/// Adds a copy of these entries of an object in the control plane's namespace, or waits for all of them.
pub fn add_copy(component: &mut Component, home: &dyn Lister, source: &ObjectId, keys: &[&str]) {
    add_copy_as(component, home, source, keys, &source.name);
}

/// The same, under another name.
pub fn add_copy_as(
    component: &mut Component,
    home: &dyn Lister,
    source: &ObjectId,
    keys: &[&str],
    name: &str,
) {
    let live = home.get::<()>(source).unwrap_or_default();
    let entry = |&key: &&str| Some((key.into(), live.entry(key)?));
    let data: Option<Data> = keys.iter().map(entry).collect();
    if data.is_none() && component.blocked.is_none() {
        component.wait_for(format!("{source} in the control plane's namespace"));
    }
    component.add(Manifest::with_data(
        source.kind,
        name,
        &data.unwrap_or_default(),
    ));
}
