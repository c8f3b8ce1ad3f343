use crate::ladder::Ladder;
use crate::{Order, Side, Trade};

pub struct Book {
    bids: Ladder,
    asks: Ladder,
}

impl Default for Book {
    fn default() -> Self {
        Book { bids: Ladder::new(Side::Buy), asks: Ladder::new(Side::Sell) }
    }
}

impl Book {
    pub fn submit(&mut self, mut order: Order) -> Vec<Trade> {
        let (own, other) = self.sides(order.side);
        let mut trades = Vec::new();
        while order.quantity > 0 {
            let Some(resting) = other.next(order.price) else {
                own.push(order);
                break;
            };
            let quantity = order.quantity.min(resting.quantity);
            trades.push(Trade { resting: resting.id, price: resting.price, quantity });
            order.quantity -= quantity;
            if quantity == resting.quantity {
                other.take(resting.id);
            } else if let Some(rest) = other.get_mut(resting.id) {
                rest.quantity -= quantity;
            }
        }
        trades
    }

    pub fn fill_or_kill(&mut self, order: Order) -> Vec<Trade> {
        let (_, other) = self.sides(order.side);
        if other.depth(order.price) < order.quantity {
            return Vec::new();
        }
        self.submit(order)
    }

    pub fn cancel(&mut self, id: u64) -> bool {
        self.bids.take(id).or_else(|| self.asks.take(id)).is_some()
    }

    pub fn amend(&mut self, id: u64, quantity: u64) -> bool {
        if quantity == 0 {
            return self.cancel(id);
        }
        for ladder in [&mut self.bids, &mut self.asks] {
            let Some(order) = ladder.get_mut(id) else { continue };
            let grew = quantity > order.quantity;
            order.quantity = quantity;
            if grew {
                let moved = *order;
                ladder.take(id);
                ladder.push(moved);
            }
            return true;
        }
        false
    }

    pub fn best(&self, side: Side) -> Option<(u64, u64)> {
        match side {
            Side::Buy => self.bids.best(),
            Side::Sell => self.asks.best(),
        }
    }

    fn sides(&mut self, side: Side) -> (&mut Ladder, &mut Ladder) {
        match side {
            Side::Buy => (&mut self.bids, &mut self.asks),
            Side::Sell => (&mut self.asks, &mut self.bids),
        }
    }
}
