//! A container's security context. Each method keeps what the others have set.

use crate::fields::push;
use crate::{Container, k8s};

impl Container {
    /// No capabilities, and no way to gain any.
    pub fn unprivileged(self) -> Self {
        self.security(|context| {
            context.allow_privilege_escalation = Some(false);
            context.capabilities.get_or_insert_default().drop = Some(vec!["ALL".into()]);
        })
    }

    pub fn privileged(self) -> Self {
        self.security(|context| context.privileged = Some(true))
    }

    pub fn read_only_root(self) -> Self {
        self.security(|context| context.read_only_root_filesystem = Some(true))
    }

    pub fn add_capability(self, name: &str) -> Self {
        self.security(|context| {
            push(
                &mut context.capabilities.get_or_insert_default().add,
                name.into(),
            );
        })
    }

    /// For a field that has no method.
    pub fn security(mut self, change: impl FnOnce(&mut k8s::SecurityContext)) -> Self {
        change(self.spec.security_context.get_or_insert_default());
        self
    }
}
