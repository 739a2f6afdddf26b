//! The table of tokens and cost.

use std::io;

use chatalog::{UsageReport, UsageTotal};

use super::text::{grouped, truncate, width};
use crate::console::{ACCENT, BOLD, Console, DIM, PLAIN};

const HEADINGS: [&str; 5] = ["INPUT", "CACHE READ", "CACHE WRITE", "OUTPUT", "COST"];
const GAP: usize = 2;
/// Even in a narrow terminal, a key gets this much room.
const MIN_KEY_WIDTH: usize = 16;
const MAX_KEY_WIDTH: usize = 48;
const MAX_BAR_WIDTH: usize = 24;

pub(crate) fn write(
    report: &UsageReport,
    heading: &str,
    console: &mut Console<'_>,
) -> io::Result<()> {
    let has_cost = report.total.cost.is_some_and(|it| it > 0.0);
    let size = |it: &UsageTotal| {
        if has_cost {
            it.cost.unwrap_or_default()
        } else {
            tokens(it)
        }
    };
    let largest = report
        .rows
        .iter()
        .map(|it| size(&it.total))
        .fold(0.0, f64::max);
    let mut lines = vec![(DIM, heading, HEADINGS.map(str::to_owned), 0.0)];
    lines.extend(report.rows.iter().map(|it| {
        (
            PLAIN,
            it.key.as_str(),
            cells(&it.total),
            size(&it.total) / largest,
        )
    }));
    lines.push((BOLD, "Total", cells(&report.total), 0.0));

    let widths: [_; 5] =
        std::array::from_fn(|at| GAP + lines.iter().map(|it| it.2[at].len()).max().unwrap_or(0));
    let room = console
        .screen
        .width
        .map(|it| it.saturating_sub(widths.iter().sum()));
    let key_width = lines.iter().map(|it| width(it.1)).max().unwrap_or(0);
    let key_width =
        key_width.min(room.map_or(usize::MAX, |it| it.clamp(MIN_KEY_WIDTH, MAX_KEY_WIDTH)));
    let bar_width = room.map_or(0, |it| {
        it.saturating_sub(key_width + GAP).min(MAX_BAR_WIDTH)
    });
    for (style, key, cells, share) in lines {
        let key = truncate(key, key_width);
        console.write(
            style,
            &format!("{key}{}", " ".repeat(key_width.saturating_sub(width(&key)))),
        )?;
        for (cell, width) in cells.iter().zip(widths) {
            console.write(style, &format!("{cell:>width$}"))?;
        }
        console.line(ACCENT, format!("  {}", bar(share, bar_width)).trim_end())?;
    }
    if !report.unpriced_models.is_empty() {
        let models = report.unpriced_models.join(", ");
        console.line(
            DIM,
            &format!("Unpriced, and not in the cost: {models}. Add prices to config.toml."),
        )?;
    }
    Ok(())
}

fn cells(total: &UsageTotal) -> [String; 5] {
    let cost = match total.cost {
        Some(cost) => format!("{}${cost:.2}", if total.unpriced { ">" } else { "" }),
        None => "unpriced".to_owned(),
    };
    let it = total.tokens;
    [
        grouped(it.input_tokens),
        grouped(it.cache_read_tokens),
        grouped(it.cache_write_tokens),
        grouped(it.output_tokens),
        cost,
    ]
}

#[expect(clippy::cast_precision_loss, reason = "it only sizes a bar")]
fn tokens(total: &UsageTotal) -> f64 {
    total.tokens.input_tokens as f64 + total.tokens.output_tokens as f64
}

/// A bar that fills `share` of the columns, to an eighth of one.
#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_precision_loss,
    clippy::cast_sign_loss,
    reason = "the numbers are small"
)]
fn bar(share: f64, columns: usize) -> String {
    let eighths = (share * (columns * 8) as f64).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bar_is_in_proportion_and_shows_any_amount() {
        assert_eq!(
            [1.0, 0.625, 0.001, 0.0].map(|it| bar(it, 4)),
            ["████", "██▌", "▏", ""]
        );
    }
}
