use order_book::{Book, Order, Side, Trade};

fn order(id: u64, side: Side, price: u64, quantity: u64) -> Order {
    Order { id, side, price, quantity }
}

#[test]
fn what_does_not_trade_rests() {
    let mut book = Book::default();
    book.submit(order(1, Side::Buy, 100, 3));
    assert_eq!(book.submit(order(2, Side::Sell, 99, 5)), [Trade { resting: 1, price: 100, quantity: 3 }]);
    assert_eq!((book.best(Side::Buy), book.best(Side::Sell)), (None, Some((99, 2))));
}

#[test]
fn a_buyer_pays_the_asking_price() {
    let mut book = Book::default();
    book.submit(order(1, Side::Sell, 100, 5));
    assert_eq!(book.submit(order(2, Side::Buy, 105, 5)), [Trade { resting: 1, price: 100, quantity: 5 }]);
}
