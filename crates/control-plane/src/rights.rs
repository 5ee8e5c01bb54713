use hostplane_engine::{Manifest, kinds};
use serde_json::{Value, json};

/// API groups, resources and verbs, each with spaces between them. The core group is `""`.
pub type Right = (&'static str, &'static str, &'static str);

pub fn rule((groups, resources, verbs): &Right) -> Value {
    let words = |text: &str| text.split(' ').collect::<Value>();
    json!({ "apiGroups": words(groups), "resources": words(resources), "verbs": words(verbs) })
}

/// A ServiceAccount, and the Role and binding that give it `rights` in its own namespace.
pub fn service_account(name: &str, rights: &[Right]) -> [Manifest; 3] {
    let binding = json!({
        "roleRef": { "apiGroup": kinds::ROLE.group, "kind": kinds::ROLE.name, "name": name },
        "subjects": [{ "kind": kinds::SERVICE_ACCOUNT.name, "name": name }],
    });
    [
        Manifest::new(kinds::SERVICE_ACCOUNT, name, json!({})),
        Manifest::new(
            kinds::ROLE,
            name,
            json!({ "rules": rights.iter().map(rule).collect::<Value>() }),
        ),
        Manifest::new(kinds::ROLE_BINDING, name, binding),
    ]
}
