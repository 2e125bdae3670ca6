//! Running totals over time, as inline SVG that fills any width without stretching its text.

use super::text::{DAY, HOUR, MINUTE, Text, number};
use maud::{Markup, html};
use rootward_service::export;
use std::fmt::Write;
use std::ops::Range;

/// How many steps a line has at most, and how many tooltips the chart has.
const STEPS: u64 = 400;
const TOOLTIPS: u64 = 40;
const COLOURS: usize = 3;
const MOST_TICKS: u64 = 5;
/// A line this many times as high as another would flatten it on an even scale.
const LOGARITHMIC_FROM: u64 = 25;

/// One line of up to three.
pub struct Series<'a> {
    name: &'a str,
    /// Each time, in order, and the total by then.
    totals: Vec<(u64, u64)>,
}

impl<'a> Series<'a> {
    /// `gains` are times in seconds since 1970, in any order, with how much the total grew at each.
    pub fn new(name: &'a str, gains: impl IntoIterator<Item = (u64, u64)>) -> Self {
        let mut totals = Vec::from_iter(gains);
        totals.sort_unstable();
        let mut total = 0_u64;
        for (_, gain) in &mut totals {
            total = total.saturating_add(*gain);
            *gain = total;
        }
        Self { name, totals }
    }

    fn at(&self, time: u64) -> u64 {
        let passed = self.totals.partition_point(|(then, _)| *then <= time);
        self.totals[..passed].last().map_or(0, |(_, total)| *total)
    }
}

/// Draws the lines over a span of time. Each mark is a time and what happened then.
pub fn over_time(series: &[Series<'_>], span: Range<u64>, marks: &[(u64, String)]) -> Markup {
    let length = span.end.saturating_sub(span.start).max(1);
    let time_at = |step: u64, steps: u64| span.start + length.saturating_mul(step) / steps;
    let x = |time: u64| percent(time.saturating_sub(span.start) as f64 / length as f64);
    let scale = Scale::fitting(series.iter().map(|it| it.at(u64::MAX)));
    let line = |series: &Series<'_>| {
        let mut path = String::from("M0 100");
        let mut last = 0;
        for step in 0..=STEPS {
            let total = series.at(time_at(step, STEPS));
            if std::mem::replace(&mut last, total) != total {
                let _ = write!(path, "H{step}V{:.1}", 100.0 * scale.depth(total));
            }
        }
        format!("{path}H{STEPS}")
    };
    // The last line is the one that matters most, and gets the strongest colour.
    let colours = || (COLOURS.saturating_sub(series.len())..).zip(series);
    let totals = |time| {
        let each = (series.iter()).map(|it| format!("{}: {}", it.name, number(it.at(time))));
        Vec::from_iter(each).join(", ")
    };
    html! {
        figure.chart {
            figcaption {
                @for (index, series) in colours() {
                    span class={ "key series-" (index) } { (series.name) " " strong { (number(series.at(u64::MAX))) } }
                }
                span.faint { @if scale.is_logarithmic { "Log scale · " } "UTC" }
            }
            svg role="img" aria-label={ "Over time, ending at " (totals(u64::MAX)) } {
                @for value in scale.ticks() {
                    @let y = percent(scale.depth(value));
                    line.grid x1="0" x2="100%" y1=(y) y2=(y) {}
                    text x="-8" y=(y) dy="4" text-anchor="end" { (short_number(value)) }
                }
                @for (time, words) in ticks(span.start, length) {
                    text.when x=(x(time)) y="100%" dy="18" text-anchor="middle" { (words) }
                }
                svg viewBox={ "0 0 " (STEPS) " 100" } preserveAspectRatio="none" {
                    @for (index, series) in colours() {
                        @let line = line(series);
                        path class={ "area series-" (index) } d={ (line) "V100z" } {}
                        path class={ "line series-" (index) } d=(line) {}
                    }
                }
                @for step in 0..TOOLTIPS {
                    @let time = time_at(step + 1, TOOLTIPS);
                    @let share = |steps| percent(steps as f64 / TOOLTIPS as f64);
                    rect.slice x=(share(step)) width=(share(1)) height="100%" {
                        title { (export::date(time)) "\n" (totals(time)) }
                    }
                }
                @for (time, words) in marks {
                    g.mark {
                        title { (export::date(*time)) "\n" (Text(words)) }
                        line x1=(x(*time)) x2=(x(*time)) y1="0" y2="100%" {}
                        circle cx=(x(*time)) cy="0" r="4" {}
                    }
                }
            }
        }
    }
}

/// A bar that fills this share of its width.
pub fn bar(share: f64) -> Markup {
    html! { svg.bar aria-hidden="true" { rect width=(percent(share)) height="100%" rx="2" {} } }
}

/// A share from 0 to 1, as a length in SVG.
pub fn percent(share: f64) -> String {
    let share = if share.is_nan() { 0.0 } else { share };
    format!("{:.2}%", 100.0 * share.clamp(0.0, 1.0))
}

struct Scale {
    top: u64,
    is_logarithmic: bool,
}

impl Scale {
    fn fitting(totals: impl Iterator<Item = u64> + Clone) -> Self {
        let most = totals.clone().max().unwrap_or(0);
        let least = totals.filter(|total| *total > 0).min().unwrap_or(1);
        let is_logarithmic = most / least >= LOGARITHMIC_FROM;
        let factors: &[u64] = if is_logarithmic { &[1] } else { &[2, 4, 6, 10] };
        let mut tops = powers().flat_map(|power| factors.iter().map(move |it| it * power));
        Self {
            top: tops.find(|top| *top >= most).unwrap_or(most),
            is_logarithmic,
        }
    }

    /// How far below the top a value is, from 0 to 1.
    fn depth(&self, value: u64) -> f64 {
        let height = |value: u64| match self.is_logarithmic {
            true => (value as f64).ln_1p(),
            false => value as f64,
        };
        1.0 - height(value) / height(self.top)
    }

    fn ticks(&self) -> Vec<u64> {
        match self.is_logarithmic {
            true => {
                let above_one = powers().skip(1).take_while(|power| *power <= self.top);
                std::iter::once(0).chain(above_one).collect()
            }
            false => vec![0, self.top / 2, self.top],
        }
    }
}

fn powers() -> impl Iterator<Item = u64> {
    (0..18).map(|exponent| 10_u64.pow(exponent))
}

fn short_number(value: u64) -> String {
    match value {
        1_000_000.. => format!("{}M", value / 1_000_000),
        1000.. => format!("{}k", value / 1000),
        _ => value.to_string(),
    }
}

/// Round times within a span, and what to call them.
fn ticks(start: u64, length: u64) -> Vec<(u64, String)> {
    let within_an_hour = [1, 2, 5, 10, 15, 30].into_iter();
    let mut gaps = (within_an_hour.clone())
        .chain(within_an_hour.map(|minutes| minutes * MINUTE))
        .chain([1, 2, 3, 6, 12].map(|hours| hours * HOUR));
    let gap = gaps.find(|gap| length / gap < MOST_TICKS);
    let gap = gap.unwrap_or((length / MOST_TICKS / DAY + 1) * DAY);
    let name = |time: u64| {
        let clock = format!("{:02}:{:02}", time % DAY / HOUR, time % HOUR / MINUTE);
        match gap {
            ..MINUTE => format!("{clock}:{:02}", time % MINUTE),
            _ if !time.is_multiple_of(DAY) => clock,
            _ => export::date(time).split(' ').take(1).collect(),
        }
    };
    let rounds = start.div_ceil(gap)..=start.saturating_add(length) / gap;
    rounds.map(|it| (it * gap, name(it * gap))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_steps_up_where_its_total_grows() {
        let series = Series::new("Bugs", [(175, 1), (150, 1)]);
        let chart = over_time(&[series], 100..200, &[]).into_string();
        assert!(chart.contains("M0 100H200V50.0H300V0.0H400\""), "{chart}");
    }

    #[test]
    fn the_scale_is_logarithmic_only_where_a_line_would_be_flattened() {
        let ticks = |totals: [u64; 2]| Scale::fitting(totals.into_iter()).ticks();
        assert_eq!(ticks([66, 7]), [0, 50, 100]);
        assert_eq!(ticks([900, 7]), [0, 10, 100, 1000]);
        assert_eq!(ticks([0, 0]), [0, 1, 2]);
    }

    #[test]
    fn ticks_fall_on_round_times() {
        let names = |start, length| Vec::from_iter(ticks(start, length).into_iter().map(|it| it.1));
        assert_eq!(
            names(HOUR + 1, 40 * MINUTE),
            ["01:10", "01:20", "01:30", "01:40"]
        );
        assert_eq!(
            names(1, 6 * DAY),
            ["1970-01-03", "1970-01-05", "1970-01-07"]
        );
    }
}
