use range_set::RangeSet;

#[test]
fn overlapping_ranges_merge() {
    let mut set = RangeSet::default();
    set.insert(1, 5);
    set.insert(4, 9);
    assert_eq!(set.ranges(), [(1, 9)]);
    assert_eq!(set.count(), 9);
}

#[test]
fn removing_the_middle_keeps_both_ends() {
    let mut set = RangeSet::default();
    set.insert(1, 9);
    set.remove(4, 6);
    assert_eq!(set.ranges(), [(1, 3), (7, 9)]);
}
