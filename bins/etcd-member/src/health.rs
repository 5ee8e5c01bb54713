//! What the launcher tells the kubelet and hosted-cluster-config-operator, whether etcd runs or not.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hostplane_api::member::Health;
use hostplane_runtime::describe;
use hostplane_runtime::server::Routes;

use crate::etcd::Program;
use crate::volume::Volume;

/// etcd's own default.
const USUAL_QUOTA: u64 = 2 << 30;

#[derive(Default)]
pub struct Findings {
    has_space_alarm: AtomicBool,
    is_in_dispute: AtomicBool,
}

impl Findings {
    /// On a thread of its own, since checking a large database takes the other for a while.
    pub fn serve(program: &Program) -> anyhow::Result<Arc<Self>> {
        let quota_bytes = match program
            .flag("quota-backend-bytes")
            .and_then(|quota| quota.parse::<i64>().ok())
        {
            None | Some(0) => USUAL_QUOTA,
            // A negative quota is none at all.
            Some(quota) => quota.try_into().unwrap_or(u64::MAX),
        };
        let (findings, path) = (Arc::<Self>::default(), program.member.volume().0.to_owned());
        let (known, address) = (findings.clone(), program.member.health_addr.clone());
        let status = move || {
            let health = Health {
                database_bytes: Volume(&path).database_bytes(),
                quota_bytes,
                free_bytes: Volume(&path).free_bytes().unwrap_or_default(),
                has_space_alarm: known.has_space_alarm.load(Relaxed),
                is_in_dispute: known.is_in_dispute.load(Relaxed),
            };
            serde_json::to_string(&health).unwrap_or_default()
        };
        std::thread::Builder::new().spawn(move || {
            let serve = async {
                Routes::Status(Box::new(status)).serve_at(&address).await?;
                std::future::pending::<anyhow::Result<()>>().await
            };
            if let Err(error) = hostplane_runtime::block_on(serve) {
                tracing::error!(
                    error = describe(&*error),
                    "cannot tell of the member's health"
                );
            }
        })?;
        Ok(findings)
    }

    pub fn set_space_alarm(&self, is_raised: bool) {
        self.has_space_alarm.store(is_raised, Relaxed);
    }

    pub fn set_dispute(&self, is_in_dispute: bool) {
        if self.is_in_dispute.swap(is_in_dispute, Relaxed) != is_in_dispute && is_in_dispute {
            tracing::error!(
                "this member's records differ from another's, and no third tells which is right"
            );
        }
    }
}
