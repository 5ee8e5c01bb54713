//! Keeping one link to each of the servers behind the one address.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hostplane_runtime::describe;
use tracing::Instrument;

use super::call::{Call, Caller};
use super::{Agent, Flags, targets};
use crate::link::metrics::Counted;
use crate::link::{End, Link};
use crate::random;
use crate::wire::{ConnectionId, Packet};

/// Calls the address again and again while a server is missing.
pub async fn find(agent: &Arc<Agent>, caller: &Caller, flags: &Flags) -> Infallible {
    let mut wanted = 1;
    let mut pause = flags.sync_interval;
    loop {
        if flags.sync_forever || agent.links.borrow().len() < wanted {
            match caller.call().await {
                Ok(call) => {
                    (wanted, pause) = (call.server_count, flags.sync_interval);
                    agent.metrics.known_servers.set(wanted as i64);
                    adopt(agent, call);
                }
                Err(error) => {
                    agent.metrics.failed_calls.inc();
                    tracing::warn!(error = describe(&*error), server = %caller.address, "cannot reach a server");
                    pause = longer(pause).min(flags.sync_interval_cap);
                }
            }
            tokio::time::sleep(random::jittered(pause)).await;
        } else {
            let _ = agent
                .links
                .subscribe()
                .wait_for(|links| links.len() < wanted)
                .await;
        }
    }
}

fn longer(pause: Duration) -> Duration {
    pause.saturating_add(pause / 2)
}

/// Serves a call in the background, or drops it if it reached a server that we have.
fn adopt(agent: &Arc<Agent>, call: Call) {
    let Call {
        server_id,
        dialect,
        outgoing,
        incoming,
        transport,
        ..
    } = call;
    if agent.links.borrow().contains_key(&server_id) {
        return;
    }
    let link = Link::new(End::Agent, dialect, outgoing, &agent.metrics.link);
    agent
        .links
        .send_modify(|links| drop(links.insert(server_id.clone(), link.clone())));
    let span = tracing::info_span!("link", server = server_id);
    let agent = agent.clone();
    let serving = async move {
        let _counted = Counted::new(&agent.metrics.servers);
        tracing::info!(?dialect, "connected to a server");
        let mut last_id = 0;
        let handle = |packet| {
            if let Packet::DialRequest {
                dial,
                protocol,
                address,
            } = packet
            {
                last_id += 1;
                let request = targets::Request {
                    dial,
                    id: ConnectionId(last_id),
                    protocol,
                    address,
                };
                targets::start(&agent, &link, request);
            }
            Ok(())
        };
        let outcome = link.run(incoming, handle).await;
        drop(transport);
        agent
            .links
            .send_modify(|links| drop(links.remove(&server_id)));
        tracing::info!(
            error = outcome.err().map(|error| describe(&*error)),
            "a server has gone"
        );
    };
    tokio::spawn(serving.instrument(span));
}
