//! The operators that a cluster has already. Two that take the same HostedCluster would fight over it.

use anyhow::ensure;
use hostplane_api::views::Workload;
use hostplane_engine::Live;

use super::arguments::Arguments;
use super::manifests::OPERATOR;

const THEIR_SWITCH: &str = "ENABLE_HOSTEDCLUSTERS_ANNOTATION_SCOPING";
const THEIR_SCOPE: &str = "HOSTEDCLUSTERS_SCOPE_ANNOTATION";

pub struct Neighbour {
    pub namespace: String,
    program: Program,
    is_running: bool,
}

enum Program {
    /// Without a scope, it takes every cluster.
    HyperShift {
        scope: Option<String>,
    },
    Hostplane(Arguments),
}

impl Neighbour {
    pub fn of(deployment: &Live) -> Option<Self> {
        let spec = deployment.view::<Workload>().spec;
        let container = spec.template.spec.containers.first()?;
        let words = container.command.iter().chain(&container.args);
        let words: Vec<_> = words.map(String::as_str).collect();
        let variable = |name| {
            let found = container.env.iter().find(|one| one.name == name);
            found.map(|variable| variable.value.as_str())
        };
        let program = match (words.first()?.rsplit('/').next()?, words.get(1)) {
            ("hypershift-operator", Some(&"run")) => {
                let scope = variable(THEIR_SCOPE).unwrap_or_default().into();
                Program::HyperShift {
                    scope: (variable(THEIR_SWITCH) == Some("true")).then_some(scope),
                }
            }
            ("hostplane", Some(&OPERATOR)) => Program::Hostplane(Arguments::parse(&words[2..])),
            _ => return None,
        };
        Some(Self {
            namespace: deployment.namespace().into(),
            program,
            is_running: spec.replicas != 0,
        })
    }

    /// `None` for HyperShift's.
    pub fn arguments(&self) -> Option<&Arguments> {
        let Program::Hostplane(arguments) = &self.program else {
            return None;
        };
        Some(arguments)
    }

    /// Whether ours may run in `namespace` with the scope `ours`. It returns what the user has yet to do.
    pub fn admit(&self, namespace: &str, ours: &str) -> anyhow::Result<Option<String>> {
        let place = &self.namespace;
        match &self.program {
            Program::HyperShift { .. } if place == namespace => {
                anyhow::bail!(
                    "namespace {place} is that of HyperShift's operator; choose another with --namespace"
                )
            }
            Program::HyperShift { scope } if self.is_running => {
                ensure!(
                    !ours.is_empty(),
                    "HyperShift's operator runs in namespace {place}, and both would take the same clusters; pass --scope NAME"
                );
                ensure!(
                    scope.as_deref() != Some(ours),
                    "HyperShift's operator in namespace {place} has the scope {ours} too; choose another"
                );
                Ok(scope.is_none().then(|| {
                    format!("HyperShift's operator takes every cluster, ours too. Before you create one, set {THEIR_SWITCH}=true on it, in namespace {place}.")
                }))
            }
            Program::Hostplane(Arguments { scope, .. })
                if place != namespace && self.is_running =>
            {
                ensure!(
                    scope != ours,
                    "the operator in namespace {place} takes the same clusters; pass --namespace {place} to upgrade it, or another --scope"
                );
                Ok(None)
            }
            _ => Ok(None),
        }
    }
}
