//! The bytes that may wait for slow readers: per connection, per link and in all.

use std::sync::Arc;

use prometheus::IntGauge;

/// Every connection has this much without asking. It is also the first window of our dialect.
pub const BASE: usize = 64 * 1024;
/// A connection gets more than this only from the first half of each limit, so that a few fast ones
/// cannot leave the others at [`BASE`].
const ORDINARY: usize = 4 << 20;
const PER_LINK: usize = 64 << 20;
const IN_ALL: usize = 128 << 20;

/// What the connections of one link may hold beyond [`BASE`].
pub struct Budget {
    of_link: parking_lot::Mutex<usize>,
    /// Shared by all links. The process has one thread, so nothing comes between check and change.
    in_all: IntGauge,
}

impl Budget {
    pub fn new(in_all: IntGauge) -> Arc<Self> {
        Arc::new(Self {
            of_link: 0.into(),
            in_all,
        })
    }

    fn reserve(&self, count: usize, is_ordinary: bool) -> bool {
        let mut of_link = self.of_link.lock();
        let share = if is_ordinary { 1 } else { 2 };
        let fits = *of_link + count <= PER_LINK / share
            && self.in_all.get() as usize + count <= IN_ALL / share;
        if fits {
            *of_link += count;
            self.in_all.add(count as i64);
        }
        fits
    }

    fn release(&self, count: usize) {
        *self.of_link.lock() -= count;
        self.in_all.sub(count as i64);
    }
}

/// What one connection may hold.
pub struct Allowance {
    size: usize,
    budget: Arc<Budget>,
}

impl Allowance {
    pub fn new(budget: Arc<Budget>) -> Self {
        Self { size: BASE, budget }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Doubles, up to `ceiling`, if the budget permits.
    pub fn grow(&mut self, ceiling: usize) -> bool {
        let size = ceiling.min(self.size * 2);
        let can_grow = size > self.size && self.budget.reserve(size - self.size, size <= ORDINARY);
        if can_grow {
            self.size = size;
        }
        can_grow
    }

    pub fn shrink_to(&mut self, size: usize) {
        let size = size.clamp(BASE, self.size);
        self.budget.release(self.size - size);
        self.size = size;
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        self.shrink_to(BASE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_windows_leave_room_for_ordinary_ones() {
        let budget = Budget::new(IntGauge::new("reserved", "reserved").unwrap());
        let greedy = || {
            let mut allowance = Allowance::new(budget.clone());
            while allowance.grow(16 << 20) {}
            allowance
        };
        let held = [(); 10].map(|()| greedy());
        let mebibytes = held.each_ref().map(|allowance| allowance.size() >> 20);
        assert_eq!(mebibytes, [16, 16, 4, 4, 4, 4, 4, 4, 4, 4]);
    }

    #[test]
    fn greedy_connections_stay_within_both_limits_and_give_all_back() {
        let in_all = IntGauge::new("reserved", "reserved").unwrap();
        let mut held = Vec::new();
        for _link in 0..6 {
            let budget = Budget::new(in_all.clone());
            let mut allowances: Vec<_> = (0..100).map(|_| Allowance::new(budget.clone())).collect();
            for allowance in &mut allowances {
                while allowance.grow(1 << 20) {}
            }
            assert!(
                allowances
                    .iter()
                    .map(|allowance| allowance.size() - BASE)
                    .sum::<usize>()
                    <= PER_LINK
            );
            held.push(allowances);
        }
        assert_eq!(in_all.get() as usize, IN_ALL);
        drop(held);
        assert_eq!(in_all.get(), 0);
    }
}
