//! Information, in nats.

/// `n ln n`, from which every entropy here is made.
pub fn n_ln_n(n: f64) -> f64 {
    if n > 0.0 { n * n.ln() } else { 0.0 }
}

/// The entropy of two weights, times their sum.
pub fn impurity([a, b]: [f64; 2]) -> f64 {
    n_ln_n(a + b) - n_ln_n(a) - n_ln_n(b)
}

/// The same for whole numbers, without taking logarithms in a hot loop.
pub struct Entropies(Vec<f64>);

impl Entropies {
    /// For counts that add up to at most `total`.
    pub fn up_to(total: usize) -> Self {
        Self((0..=total).map(|n| n_ln_n(n as f64)).collect())
    }

    #[inline]
    pub fn n_ln_n(&self, n: usize) -> f64 {
        self.0[n]
    }

    /// The entropy of two counts, times their sum.
    #[inline]
    pub fn impurity(&self, [a, b]: [usize; 2]) -> f64 {
        self.0[a + b] - self.0[a] - self.0[b]
    }
}
