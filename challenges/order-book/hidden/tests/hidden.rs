use order_book::{Book, Order, Side};

fn bids(prices: &[u64]) -> Book {
    let mut book = Book::default();
    for (id, &price) in (1..).zip(prices) {
        book.submit(Order { id, side: Side::Buy, price, quantity: 10 });
    }
    book
}

fn sell(price: u64, quantity: u64) -> Order {
    Order { id: 1000 + quantity, side: Side::Sell, price, quantity }
}

fn fills(book: &mut Book, quantity: u64) -> Vec<(u64, u64)> {
    book.submit(sell(1, quantity)).iter().map(|trade| (trade.resting, trade.quantity)).collect()
}

#[test]
fn a_partly_filled_order_keeps_its_place() {
    let mut book = bids(&[50, 50]);
    assert_eq!(fills(&mut book, 4), [(1, 4)]);
    assert_eq!(fills(&mut book, 8), [(1, 6), (2, 2)]);
}

#[test]
fn cancelling_keeps_the_others_in_order() {
    let mut book = bids(&[50, 50, 50, 50, 50]);
    assert!(book.cancel(3) && !book.cancel(3));
    assert_eq!(fills(&mut book, 40), [(1, 10), (2, 10), (4, 10), (5, 10)]);
}

#[test]
fn only_a_larger_quantity_loses_its_place() {
    let mut book = bids(&[50, 50, 50, 50]);
    assert!(book.amend(1, 11) && book.amend(2, 10) && book.amend(3, 9) && !book.amend(9, 1));
    assert_eq!(fills(&mut book, 40), [(2, 10), (3, 9), (4, 10), (1, 11)]);
}

#[test]
fn amending_to_zero_cancels() {
    let mut book = bids(&[50, 60]);
    assert!(book.amend(2, 0) && !book.cancel(2));
    assert_eq!(book.best(Side::Buy), Some((50, 10)));
}

#[test]
fn fill_or_kill_counts_only_what_its_limit_reaches() {
    let mut book = bids(&[40, 40, 50]);
    assert!(book.fill_or_kill(sell(50, 11)).is_empty());
    assert_eq!((book.best(Side::Buy), book.best(Side::Sell)), (Some((50, 10)), None));
    let prices: Vec<u64> = book.fill_or_kill(sell(30, 30)).iter().map(|trade| trade.price).collect();
    assert_eq!(prices, [50, 40, 40]);
}
