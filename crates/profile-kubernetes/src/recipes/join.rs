//! The credentials with which new workers ask for their certificates.

use hostplane_api::join::{Joiner, ROTATE_JOIN, kubeconfig_of};
use hostplane_control_plane::certificates::BOOTSTRAP_CLIENT;
use hostplane_control_plane::recipes::derived;
use hostplane_control_plane::recipes::kubeconfig::{Kubeconfig, trusted};
use hostplane_control_plane::recipes::x509::{Issued, credential};
use hostplane_engine::{Data, Derived, Inputs, Marks, Recipe, kinds};
use hostplane_pki::{Lifetime, Style};

use crate::Config;

pub fn certificate(config: &Config, pool: Option<&str>) -> Issued {
    // A machine that has just fetched it has at least half the lifetime to join.
    let lifetime = Lifetime {
        validity: config.bootstrap_lifetime(),
        renew_at_fraction: Some(0.5),
    };
    let mut issued = Issued::new(Style::Kubernetes, lifetime, BOOTSTRAP_CLIENT, Vec::new());
    let generation = config.annotations.upkeep.rotate_join.unwrap_or_default();
    issued.leaf.common_name = Joiner {
        generation,
        pool: pool.map(Into::into),
    }
    .to_string();
    issued
}

/// One Secret, with the pool's certificate and the kubeconfig that holds it.
pub fn of_pool(config: &Config, pool: &str, kubeconfig: Kubeconfig) -> Derived {
    let id = kinds::SECRET.named(kubeconfig_of(pool));
    let issued = Issued {
        id: id.clone(),
        ..certificate(config, Some(pool))
    };
    derived(
        id,
        OfPool {
            issued,
            kubeconfig,
            request: config.annotations.upkeep.rotate_join,
        },
    )
}

struct OfPool {
    issued: Issued,
    kubeconfig: Kubeconfig,
    request: Option<u64>,
}

impl Recipe for OfPool {
    fn derive(&self, current: &Data, inputs: &Inputs) -> anyhow::Result<Data> {
        let Kubeconfig {
            entry,
            server,
            also_trusted,
            names,
            ..
        } = &self.kubeconfig;
        let mut data = self.issued.derive(current, inputs)?;
        let text = names.write(
            server,
            &trusted(also_trusted, inputs)?,
            &credential(&data, self.issued.entries)?,
        )?;
        data.insert(entry.clone(), text.into());
        Ok(data)
    }

    fn marks(&self, _: &Data, _: &Inputs) -> anyhow::Result<Marks> {
        let annotations = [(ROTATE_JOIN, self.request.unwrap_or_default().to_string())].into();
        Ok(Marks {
            annotations,
            ..Marks::default()
        })
    }
}
