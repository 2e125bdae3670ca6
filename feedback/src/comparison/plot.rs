//! Bugs and paths over time, as SVG.

use super::Summary;
use super::summary::findings;
use plotters::coord::Shift;
use plotters::prelude::*;
use std::io;

const SIZE: (u32, u32) = (1000, 420);
const FONT: &str = "sans-serif";
/// Bounds the size of a curve, however many paths there are.
const STEPS: usize = 400;
/// Black for the first arm, which is unguided, and then colours that stay apart for the colour-blind.
const COLOURS: [RGBColor; 8] = [
    RGBColor(0, 0, 0),
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(150, 150, 150),
];

type Drawn = Result<(), DrawingAreaErrorKind<io::Error>>;

/// Draws each arm's mean number of bugs, and of paths, against time.
pub fn plot(summary: &Summary) -> io::Result<String> {
    let mut svg = String::new();
    draw(
        &SVGBackend::with_string(&mut svg, SIZE).into_drawing_area(),
        summary,
    )
    .map_err(io::Error::other)?;
    Ok(svg)
}

fn draw(sheet: &DrawingArea<SVGBackend, Shift>, summary: &Summary) -> Drawn {
    sheet.fill(&WHITE)?;
    let (left, right) = sheet.split_horizontally(SIZE.0 / 2);
    panel(&left, summary, "Bugs", |arm| {
        let findings = findings(&summary.bugs, arm).into_iter();
        findings
            .flat_map(|f| f.seconds.iter().flatten().copied())
            .collect()
    })?;
    panel(&right, summary, "Paths", |arm| {
        summary.arms[arm].path_times.clone()
    })?;
    sheet.present()
}

/// `times` gives when each thing was found, over all of an arm's trials.
fn panel(
    area: &DrawingArea<SVGBackend, Shift>,
    summary: &Summary,
    things: &str,
    times: impl Fn(usize) -> Vec<f64>,
) -> Drawn {
    let arms = summary.arms.iter().enumerate();
    let curves: Vec<_> = arms
        .map(|(index, arm)| curve(times(index), arm.trials, summary.seconds))
        .collect();
    let top = curves.iter().flatten().map(|&(_, y)| y).fold(1.0, f64::max);
    let mut chart = ChartBuilder::on(area)
        .caption(format!("{things} found, mean of the trials"), (FONT, 20))
        .margin(16)
        .x_label_area_size(40)
        .y_label_area_size(50)
        .build_cartesian_2d(0.0..summary.seconds, 0.0..top * 1.05)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.1))
        .label_style((FONT, 14))
        .x_label_formatter(&short)
        .y_label_formatter(&short)
        .x_desc("seconds on one core")
        .draw()?;
    for ((arm, curve), colour) in summary.arms.iter().zip(curves).zip(COLOURS.iter().cycle()) {
        let stroke = colour.stroke_width(2);
        chart
            .draw_series(LineSeries::new(curve, stroke))?
            .label(format!("{} (n = {})", arm.name, arm.trials))
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], stroke));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::LowerRight)
        .background_style(WHITE.mix(0.9))
        .label_font((FONT, 14))
        .draw()
}

fn short(number: &f64) -> String {
    ((number * 100.0).round() / 100.0).to_string()
}

fn curve(mut times: Vec<f64>, trials: usize, seconds: f64) -> Vec<(f64, f64)> {
    times.sort_by(f64::total_cmp);
    let point = |step| {
        let now = seconds * step as f64 / STEPS as f64;
        (
            now,
            times.partition_point(|&time| time <= now) as f64 / trials as f64,
        )
    };
    (0..=STEPS).map(point).collect()
}
