/// A set of integers, stored as inclusive ranges.
#[derive(Debug, Default)]
pub struct RangeSet {
    ranges: Vec<(u32, u32)>,
}

impl RangeSet {
    pub fn insert(&mut self, low: u32, high: u32) {
        if low > high {
            return;
        }
        let first = self.ranges.partition_point(|range| range.1 < low.saturating_sub(1));
        let last = self.ranges.partition_point(|range| range.0 <= high.saturating_add(1));
        let merged = match &self.ranges[first..last] {
            [] => (low, high),
            touched => (low.min(touched[0].0), high.max(touched[touched.len() - 1].1)),
        };
        self.ranges.splice(first..last, [merged]);
    }

    pub fn remove(&mut self, low: u32, high: u32) {
        if low > high {
            return;
        }
        let mut kept = Vec::new();
        for &(start, end) in &self.ranges {
            if end < low || start > high {
                kept.push((start, end));
                continue;
            }
            if start < low {
                kept.push((start, low - 1));
            }
            if end > high {
                kept.push((high + 1, end));
            }
        }
        self.ranges = kept;
    }

    pub fn contains(&self, value: u32) -> bool {
        let index = self.ranges.partition_point(|range| range.1 < value);
        matches!(self.ranges.get(index), Some(range) if range.0 <= value)
    }

    pub fn count(&self) -> u64 {
        self.ranges.iter().map(|range| u64::from(range.1 - range.0) + 1).sum()
    }

    pub fn ranges(&self) -> &[(u32, u32)] {
        &self.ranges
    }
}
