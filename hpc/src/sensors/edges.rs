//! Figures from AFL++'s edge map. None names an edge, as each build numbers them afresh.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum EdgeFigure {
    /// The edges whose count lies in this range, ends included.
    Between(u8, u8),
    /// The sum of the counts.
    Hits,
    /// The largest count.
    Hottest,
    /// How many different counts there are.
    Counts,
    /// The runs of neighbouring edges that were all taken.
    Stretches,
}

/// A summary of one map.
#[derive(Clone, Debug)]
pub(crate) struct Edges {
    /// How many edges have each count. Those never taken are left out.
    histogram: [u64; 256],
    stretches: u64,
}

impl Edges {
    pub(crate) fn of(map: &[u8]) -> Self {
        const BLANK: [u8; 64] = [0; 64];
        let mut edges = Self {
            histogram: [0; 256],
            stretches: 0,
        };
        let mut previous = 0;
        // The first byte is the runtime's sign of life.
        for block in map.get(1..).unwrap_or_default().chunks(BLANK.len()) {
            if block == BLANK {
                previous = 0;
                continue;
            }
            for &count in block {
                if count != 0 {
                    edges.histogram[usize::from(count)] += 1;
                    edges.stretches += u64::from(previous == 0);
                }
                previous = count;
            }
        }
        edges
    }

    pub(crate) fn get(&self, figure: EdgeFigure) -> u64 {
        let seen = (0..).zip(self.histogram).filter(|(_, edges)| *edges > 0);
        match figure {
            EdgeFigure::Between(low, high) => self.histogram[low.into()..=high.into()].iter().sum(),
            EdgeFigure::Hits => seen.map(|(count, edges)| count * edges).sum(),
            EdgeFigure::Hottest => seen.last().map_or(0, |(count, _)| count),
            EdgeFigure::Counts => seen.count() as u64,
            EdgeFigure::Stretches => self.stretches,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::EdgeFigure::*;
    use super::*;

    #[test]
    fn a_map_is_summed_up() {
        let mut map = vec![0; 300];
        for (at, count) in [
            (0, 1),
            (2, 1),
            (64, 5),
            (65, 5),
            (128, 7),
            (193, 255),
            (299, 1),
        ] {
            map[at] = count;
        }
        let edges = Edges::of(&map);
        let figures = [
            Between(1, 255),
            Between(4, 7),
            Hits,
            Hottest,
            Counts,
            Stretches,
        ];
        assert_eq!(figures.map(|it| edges.get(it)), [6, 3, 274, 255, 4, 5]);
        assert_eq!(figures.map(|it| Edges::of(&[]).get(it)), [0; 6]);
    }
}
