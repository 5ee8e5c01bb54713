//! Sharing a listener among addresses.
//!
//! A newcomer is always let in. Where there is no room, the oldest connection of the address that has
//! the most goes. So idle connections keep nobody out, not even others behind the same NAT.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

#[derive(Clone)]
pub struct Connections {
    most: usize,
    open: Arc<Mutex<Open>>,
}

#[derive(Default)]
struct Open {
    /// By their number, so the oldest is first. Dropping a sender ends its connection.
    by_address: BTreeMap<IpAddr, BTreeMap<u64, oneshot::Sender<Infallible>>>,
    count: usize,
    last_number: u64,
}

/// One connection's place, until it is dropped.
pub struct Place {
    open: Arc<Mutex<Open>>,
    key: (IpAddr, u64),
    evicted: oneshot::Receiver<Infallible>,
}

impl Connections {
    /// One address may have half of them.
    pub fn new(most: usize) -> Self {
        Self {
            most,
            open: Arc::default(),
        }
    }

    pub fn admit(&self, peer: IpAddr) -> Place {
        let address = match peer.to_canonical() {
            // A host has a whole /64.
            IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
            ip => ip,
        };
        let mut open = self.open.lock();
        let own = open
            .by_address
            .get_key_value(&address)
            .filter(|(_, own)| own.len() >= self.most / 2);
        let is_full = open.count >= self.most;
        let greediest = own.or_else(|| {
            open.by_address
                .iter()
                .filter(|_| is_full)
                .max_by_key(|(_, all)| all.len())
        });
        if let Some(oldest) =
            greediest.and_then(|(address, all)| Some((*address, *all.keys().next()?)))
        {
            open.remove(oldest);
        }
        (open.count, open.last_number) = (open.count + 1, open.last_number + 1);
        let ((kept, evicted), number) = (oneshot::channel(), open.last_number);
        open.by_address
            .entry(address)
            .or_default()
            .insert(number, kept);
        Place {
            open: self.open.clone(),
            key: (address, number),
            evicted,
        }
    }
}

impl Open {
    fn remove(&mut self, (address, number): (IpAddr, u64)) {
        let Some(own) = self.by_address.get_mut(&address) else {
            return;
        };
        self.count -= usize::from(own.remove(&number).is_some());
        if own.is_empty() {
            self.by_address.remove(&address);
        }
    }
}

impl Place {
    /// `None` if the connection had to make room before `work` ended.
    pub async fn hold<T>(mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            outcome = work => Some(outcome),
            _ = &mut self.evicted => None,
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.open.lock().remove(self.key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whoever_has_the_most_makes_room() {
        let connections = Connections::new(6);
        let peers = [
            "192.0.2.1",
            "2001:db8::1",
            "2001:db8::2",
            "2001:db8::3",
            "2001:db8::4",
        ];
        let peers = peers
            .into_iter()
            .chain(["192.0.2.2", "192.0.2.3", "192.0.2.4"]);
        let mut places: Vec<_> = peers
            .map(|peer| connections.admit(peer.parse().unwrap()))
            .collect();
        let is_open = |place: &mut Place| {
            place.evicted.try_recv() == Err(oneshot::error::TryRecvError::Empty)
        };
        assert_eq!(
            places.iter_mut().map(is_open).collect::<Vec<_>>(),
            [true, false, false, true, true, true, true, true]
        );
        drop(places);
        assert!(
            connections.open.lock().count == 0 && connections.open.lock().by_address.is_empty()
        );
    }
}
