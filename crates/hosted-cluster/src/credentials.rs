//! The Secrets of a control plane that its user gets a copy of, beside the HostedCluster.

use hostplane_api::control_plane::LocalReference;
use hostplane_engine::{
    Component, ComponentName, Live, Manifest, Namespace, ObjectId, Pass, kinds,
};
use serde::Deserialize;

use crate::copies::COPY_OF;
use crate::views;

#[derive(Clone, Copy)]
pub enum Credential {
    Kubeconfig,
    CustomKubeconfig,
    Password,
}

/// Where a control plane's status says that they are.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Sources {
    kube_config: Option<Source>,
    custom_kubeconfig: Option<Source>,
    kubeadmin_password: Option<Source>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Source {
    name: Option<String>,
    key: Option<String>,
}

impl Credential {
    const ALL: [Self; 3] = [Self::Kubeconfig, Self::CustomKubeconfig, Self::Password];

    /// For the HostedCluster's status, once the copy is there.
    pub fn delivered(self, home: Namespace, hosted: &Live) -> Option<LocalReference> {
        let id = self.copy(hosted);
        is_owned_by(&home.get(&id)?, hosted).then_some(LocalReference { name: id.name })
    }

    fn copy(self, hosted: &Live) -> ObjectId {
        let suffix = match self {
            Self::Kubeconfig => "admin-kubeconfig",
            Self::CustomKubeconfig => "custom-admin-kubeconfig",
            Self::Password => "kubeadmin-password",
        };
        kinds::SECRET.named(format!("{}-{suffix}", hosted.name()))
    }

    fn entry(self) -> &'static str {
        match self {
            Self::Kubeconfig | Self::CustomKubeconfig => "kubeconfig",
            Self::Password => "password",
        }
    }

    /// The names of the Secret and of its entry.
    fn source(self, sources: &Sources) -> Option<(&str, &str)> {
        let Source { name, key } = match self {
            Self::Kubeconfig => sources.kube_config.as_ref()?,
            Self::CustomKubeconfig => sources.custom_kubeconfig.as_ref()?,
            Self::Password => sources.kubeadmin_password.as_ref()?,
        };
        Some((name.as_deref()?, key.as_deref().unwrap_or(self.entry())))
    }
}

/// Whether it is one of the control plane's many own Secrets and ConfigMaps, which its
/// HostedCluster never reads.
pub fn stays_inside(inner: Namespace, cluster: &str, object: &Live) -> bool {
    let is_private = |control_plane: Live| {
        let sources = views::status(&control_plane);
        let mut named = Credential::ALL
            .into_iter()
            .filter_map(|one| one.source(&sources));
        named.all(|(name, _)| name != object.name())
    };
    [kinds::SECRET, kinds::CONFIG_MAP].contains(&object.kind())
        && object.annotation(COPY_OF).is_none()
        && object
            .owners()
            .iter()
            .any(|owner| owner.kind == kinds::CONTROL_PLANE.name)
        && inner
            .get(&kinds::CONTROL_PLANE.named(cluster))
            .is_some_and(is_private)
}

/// By name, so that a restored HostedCluster takes its Secrets back.
fn is_owned_by(secret: &Live, hosted: &Live) -> bool {
    let mut owners = secret.owners().into_iter();
    owners.any(|owner| owner.kind == kinds::HOSTED_CLUSTER.name && owner.name == hosted.name())
}

pub async fn deliver(
    home: Namespace<'_>,
    inner: Namespace<'_>,
    hosted: &Live,
    control_plane: &Live,
) -> anyhow::Result<()> {
    let copies = plan(inner, home, hosted, &views::status(control_plane))?;
    let pass = Pass::new(home, Some(hosted.as_controller()));
    Ok(pass.run(&[copies]).await.check()?)
}

fn plan(
    from: Namespace,
    to: Namespace,
    hosted: &Live,
    sources: &Sources,
) -> anyhow::Result<Component> {
    let mut component = Component::new(ComponentName("kubeconfigs"));
    for credential in Credential::ALL {
        let id = credential.copy(hosted);
        let Some((name, key)) = credential.source(sources) else {
            // While the control plane has no status, as after a restore, the copies stay.
            component
                .unwanted
                .extend(sources.kube_config.is_some().then_some(id));
            continue;
        };
        let source = from.get::<()>(&kinds::SECRET.named(name));
        let Some(content) = source.and_then(|source| source.entry(key)) else {
            continue;
        };
        let is_free = to.get(&id).is_none_or(|live| is_owned_by(&live, hosted));
        anyhow::ensure!(
            is_free,
            "{id} exists and is not this cluster's; delete or rename it"
        );
        let data = [(credential.entry().into(), content)].into();
        component.add(Manifest::with_data(id.kind, &id.name, &data));
    }
    Ok(component)
}
