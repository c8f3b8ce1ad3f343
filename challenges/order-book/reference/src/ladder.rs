use crate::{Order, Side};
use std::collections::{BTreeMap, VecDeque};

/// The resting orders of one side, by price.
pub struct Ladder {
    side: Side,
    levels: BTreeMap<u64, VecDeque<Order>>,
}

impl Ladder {
    pub fn new(side: Side) -> Self {
        Ladder { side, levels: BTreeMap::new() }
    }

    pub fn push(&mut self, order: Order) {
        self.levels.entry(order.price).or_default().push_back(order);
    }

    pub fn best(&self) -> Option<(u64, u64)> {
        let (price, level) = match self.side {
            Side::Buy => self.levels.iter().next_back()?,
            Side::Sell => self.levels.iter().next()?,
        };
        Some((*price, level.iter().map(|order| order.quantity).sum()))
    }

    /// The order that trades next with an incoming order of this limit.
    pub fn next(&self, limit: u64) -> Option<Order> {
        let (price, _) = self.best()?;
        let crosses = match self.side {
            Side::Buy => price >= limit,
            Side::Sell => price <= limit,
        };
        self.levels[&price].front().copied().filter(|_| crosses)
    }

    /// The quantity that an incoming order of this limit can trade.
    pub fn depth(&self, limit: u64) -> u64 {
        let reached = match self.side {
            Side::Buy => self.levels.range(limit..),
            Side::Sell => self.levels.range(..=limit),
        };
        reached.flat_map(|(_, level)| level).map(|order| order.quantity).sum()
    }

    pub fn get_mut(&mut self, id: u64) -> Option<&mut Order> {
        self.levels.values_mut().flatten().find(|order| order.id == id)
    }

    pub fn take(&mut self, id: u64) -> Option<Order> {
        let price = self.get_mut(id)?.price;
        let level = self.levels.get_mut(&price)?;
        let index = level.iter().position(|order| order.id == id)?;
        let order = level.remove(index);
        if level.is_empty() {
            self.levels.remove(&price);
        }
        order
    }
}
