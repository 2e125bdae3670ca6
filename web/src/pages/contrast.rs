//! The bad value, beside those that the same place saw in runs that passed.

use super::chart::percent;
use super::text::{Prose, count, sentence};
use maud::{Markup, html};
use rootward_finding::{Support, Usual, Value};
use rootward_report as report;

/// The share of the line that the usual values get where it has no scale.
const UNSCALED: f64 = 0.3;
/// A range that would be narrower than this share of the line is drawn without a scale.
const NARROWEST: f64 = 0.02;

/// Places on a line, from 0 to 1.
#[derive(Debug, PartialEq)]
struct Marks {
    usual: (f64, f64),
    here: f64,
    is_to_scale: bool,
}

impl Marks {
    fn of(here: Value, usual: Usual) -> Self {
        let unscaled = |is_below: bool| Self {
            usual: if is_below {
                (1.0 - UNSCALED, 1.0)
            } else {
                (0.0, UNSCALED)
            },
            here: if is_below { 0.0 } else { 1.0 },
            is_to_scale: false,
        };
        let Usual::Between(low, high) = usual else {
            return unscaled(usual == Usual::NotZero);
        };
        let [here, low, high] = [here, low, high].map(|value| match value {
            Value::Unsigned(number) | Value::Pointer(number) => i128::from(number),
            Value::Signed(number) => i128::from(number),
        });
        let (least, most) = (here.min(low), here.max(high));
        let share = |number: i128| (number - least) as f64 / (most - least).max(1) as f64;
        if low != high && share(high) - share(low) < NARROWEST {
            return unscaled(here < low);
        }
        Self {
            usual: (share(low), share(high)),
            here: share(here),
            is_to_scale: true,
        }
    }
}

/// What passing runs have, to stand beside the cause's own value.
pub fn in_brief(support: &[Support]) -> Markup {
    html! {
        @for one in support {
            @if let Support::Contrast { here, usual, .. } = *one {
                " " span.usual { "usually " (report::usual(here, usual)) }
            }
        }
    }
}

/// Nothing for other kinds of evidence.
pub fn figure(support: &Support) -> Markup {
    let Support::Contrast {
        here,
        usual,
        runs,
        exceptions,
    } = *support
    else {
        return html! {};
    };
    let marks = Marks::of(here, usual);
    let (low, high) = marks.usual;
    let passed =
        (u64::from(runs.clean) + u64::from(runs.neighbours)).saturating_sub(exceptions.into());
    let this = html! { .here { "This crash" strong { (report::value(here)) } } };
    let others =
        html! { div { (count(passed, "passing run")) strong { (report::usual(here, usual)) } } };
    html! {
        figure.contrast {
            .ends aria-hidden="true" { @if marks.here < low { (this) (others) } @else { (others) (this) } }
            svg aria-hidden="true" {
                line.broken[!marks.is_to_scale] x1="0" x2="100%" y1="11" y2="11" {}
                line.usual x1=(percent(low)) x2=(percent(high)) y1="11" y2="11" {}
                circle cx=(percent(marks.here)) cy="11" r="8" {}
            }
            figcaption.faint {
                (Prose(&sentence(&report::support(support)))) "."
                @if !marks.is_to_scale && matches!(usual, Usual::Between(..)) { " Not to scale." }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Value::{Signed, Unsigned};

    #[test]
    fn the_line_is_to_scale_until_the_usual_values_would_vanish() {
        let marks = |here, low, high| {
            let it = Marks::of(here, Usual::Between(Unsigned(low), Unsigned(high)));
            (it.usual, it.here, it.is_to_scale)
        };
        assert_eq!(marks(Unsigned(8), 0, 2), ((0.0, 0.25), 1.0, true));
        assert_eq!(marks(Signed(-2), 0, 6), ((0.25, 1.0), 0.0, true));
        assert_eq!(
            marks(Unsigned(u64::MAX), 1, 4),
            ((0.0, UNSCALED), 1.0, false)
        );
        assert_eq!(
            marks(Signed(i64::MIN), 1, 4),
            ((1.0 - UNSCALED, 1.0), 0.0, false)
        );
        assert_eq!(marks(Unsigned(3), 3, 3), ((0.0, 0.0), 0.0, true));
    }
}
