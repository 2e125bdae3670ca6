//! How much of an event's variation has nothing to do with the input.

/// An event whose noise is above this says more about the run than about the input.
pub const MOSTLY_NOISE: f64 = 0.5;

/// The variance between runs of one input, as a share of the variance between runs of any inputs.
///
/// Each group holds one input's values. They are compared as logarithms, or one huge input would
/// hide the noise in all the others. None if no input has two values.
pub(crate) fn share(groups: &[Vec<u64>]) -> Option<f64> {
    let repeated = groups.iter().filter(|group| group.len() > 1);
    let logarithms = |group: &Vec<u64>| group.iter().map(|&it| (it as f64).ln_1p()).collect();
    let scaled: Vec<Vec<f64>> = repeated.clone().map(logarithms).collect();
    if scaled.is_empty() {
        return None;
    }
    if repeated
        .clone()
        .all(|group| group.iter().all(|it| *it == group[0]))
    {
        return Some(0.0);
    }
    let within = scaled.iter().map(|group| variance(group)).sum::<f64>() / scaled.len() as f64;
    // Values so large that their logarithms are equal give 0 / 0, which `min` passes over.
    Some((within / variance(&scaled.concat())).min(1.0))
}

fn variance(values: &[f64]) -> f64 {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    values.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / (count - 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of<const N: usize>(groups: &[[u64; N]]) -> Option<f64> {
        share(&groups.iter().map(Vec::from).collect::<Vec<_>>())
    }

    #[test]
    fn repeatable_values_have_no_noise() {
        assert_eq!(of(&[[3, 3, 3], [9, 9, 9]]), Some(0.0));
        assert_eq!(of(&[[7, 7, 7], [7, 7, 7]]), Some(0.0));
    }

    #[test]
    fn jitter_counts_against_the_spread_between_inputs() {
        assert!(of(&[[100, 102, 99], [500, 498, 503]]).unwrap() < 0.01);
        assert!(of(&[[100, 140, 90], [135, 95, 105]]).unwrap() > MOSTLY_NOISE);
    }

    #[test]
    fn single_runs_say_nothing() {
        assert_eq!(of(&[[1], [2]]), None);
    }
}
