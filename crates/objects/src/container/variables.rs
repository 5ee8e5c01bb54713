//! A container's environment. A variable replaces an earlier one of its name, in that one's place.

use std::fmt::Display;

use crate::fields::push;
use crate::{Container, k8s};

impl Container {
    /// The kubelet expands `$(NAME)` in the value, so pass a user's text through [`crate::literal`].
    pub fn env(self, name: &str, value: impl Display) -> Self {
        self.variable(k8s::EnvVar {
            name: name.into(),
            value: Some(value.to_string()),
            value_from: None,
        })
    }

    pub fn env_list<'a>(
        self,
        variables: impl IntoIterator<Item = (&'a str, impl Display)>,
    ) -> Self {
        self.with(variables, |container, (name, value)| {
            container.env(name, value)
        })
    }

    /// A field of the pod, such as `metadata.namespace`, with `apiVersion: v1` spelled out.
    pub fn env_field(self, name: &str, path: &str) -> Self {
        self.field_variable(name, path, Some("v1"))
    }

    /// As [`Self::env_field`], but leaves `apiVersion` to the API server.
    pub fn env_field_unversioned(self, name: &str, path: &str) -> Self {
        self.field_variable(name, path, None)
    }

    pub fn env_secret(self, name: &str, secret: &str, key: &str) -> Self {
        let secret_key_ref = Some(k8s::SecretKeySelector {
            name: secret.into(),
            key: key.into(),
            optional: None,
        });
        self.env_source(
            name,
            k8s::EnvVarSource {
                secret_key_ref,
                ..Default::default()
            },
        )
    }

    pub fn env_config_map(self, name: &str, config_map: &str, key: &str) -> Self {
        self.entry_variable(name, config_map, key, None)
    }

    /// The variable is unset if the ConfigMap or the entry is missing.
    pub fn env_optional_config_map(self, name: &str, config_map: &str, key: &str) -> Self {
        self.entry_variable(name, config_map, key, Some(true))
    }

    /// Each entry of the Secret becomes a variable, unless another method sets one of that name.
    pub fn env_from_secret(mut self, secret: &str) -> Self {
        let secret_ref = Some(k8s::SecretEnvSource {
            name: secret.into(),
            optional: None,
        });
        push(
            &mut self.spec.env_from,
            k8s::EnvFromSource {
                secret_ref,
                ..Default::default()
            },
        );
        self
    }

    /// Each entry of the ConfigMap becomes a variable, unless another method sets one of that name.
    pub fn env_from_config_map(mut self, config_map: &str) -> Self {
        let config_map_ref = Some(k8s::ConfigMapEnvSource {
            name: config_map.into(),
            optional: None,
        });
        push(
            &mut self.spec.env_from,
            k8s::EnvFromSource {
                config_map_ref,
                ..Default::default()
            },
        );
        self
    }

    /// For a variable that has no method.
    pub fn variable(mut self, variable: k8s::EnvVar) -> Self {
        let all = self.spec.env.get_or_insert_default();
        match all.iter_mut().find(|earlier| earlier.name == variable.name) {
            Some(earlier) => *earlier = variable,
            None => all.push(variable),
        }
        self
    }

    fn field_variable(self, name: &str, path: &str, api_version: Option<&str>) -> Self {
        let field_ref = Some(k8s::ObjectFieldSelector {
            api_version: api_version.map(Into::into),
            field_path: path.into(),
        });
        self.env_source(
            name,
            k8s::EnvVarSource {
                field_ref,
                ..Default::default()
            },
        )
    }

    fn entry_variable(
        self,
        name: &str,
        config_map: &str,
        key: &str,
        optional: Option<bool>,
    ) -> Self {
        let config_map_key_ref = Some(k8s::ConfigMapKeySelector {
            name: config_map.into(),
            key: key.into(),
            optional,
        });
        self.env_source(
            name,
            k8s::EnvVarSource {
                config_map_key_ref,
                ..Default::default()
            },
        )
    }

    fn env_source(self, name: &str, source: k8s::EnvVarSource) -> Self {
        self.variable(k8s::EnvVar {
            name: name.into(),
            value: None,
            value_from: Some(source),
        })
    }
}
