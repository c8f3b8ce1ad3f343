use range_set::RangeSet;

#[test]
fn the_whole_domain() {
    let mut set = RangeSet::default();
    set.insert(0, 0);
    set.insert(u32::MAX, u32::MAX);
    set.insert(1, u32::MAX - 1);
    assert_eq!(set.ranges(), [(0, u32::MAX)]);
    assert_eq!(set.count(), 1 << 32);
    set.remove(0, 0);
    set.remove(u32::MAX, u32::MAX);
    assert_eq!(set.ranges(), [(1, u32::MAX - 1)]);
}

#[test]
fn a_backwards_range_does_nothing() {
    let mut set = RangeSet::default();
    set.insert(1, 9);
    set.insert(30, 20);
    set.remove(6, 4);
    assert_eq!(set.ranges(), [(1, 9)]);
}

#[test]
fn it_agrees_with_a_bit_mask() {
    let (mut set, mut mask, mut seed) = (RangeSet::default(), 0u64, 1u32);
    for _ in 0..2000 {
        seed = seed.wrapping_mul(1664525).wrapping_add(1013904223);
        let low = (seed >> 8) % 50;
        let high = low + (seed >> 20) % 8;
        let bits = (2u64 << high) - (1u64 << low);
        if seed >> 31 == 0 {
            set.insert(low, high);
            mask |= bits;
        } else {
            set.remove(low, high);
            mask &= !bits;
        }
        assert!((0..64).all(|value| set.contains(value) == (mask >> value & 1 == 1)));
        assert_eq!(set.count(), u64::from(mask.count_ones()));
        assert!(set.ranges().windows(2).all(|pair| pair[0].1 + 1 < pair[1].0));
    }
}
