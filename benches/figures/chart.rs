//! What each cost is as a share of the peer's, as SVG.

use serde_json::Value;

use crate::{BINARY, chain, operator, small};

const WIDTH: usize = 760;
const LABELS: usize = 330;
const FULL_BAR: f64 = 370.0;
const ROW: usize = 24;

/// `None` without a peer.
pub fn draw(figures: &Value) -> Option<String> {
    let per_gib = chain::NAMES.map(|name| format!("{name}: {}", chain::CPU_PER_GIB));
    let names = operator::CHARTED
        .into_iter()
        .chain([BINARY, small::PROBER])
        .chain(per_gib.iter().map(String::as_str));
    let share = |name| {
        Some((
            name,
            figures[name]["ours"].as_f64()? / figures[name]["peer"].as_f64()?,
        ))
    };
    let shares: Vec<(&str, f64)> = names
        .filter_map(share)
        .filter(|(_, share)| share.is_finite())
        .collect();
    let bar = |top: usize, share: f64, colour: &str| {
        let width = share.min(1.0) * FULL_BAR;
        format!(r#"<rect x="{LABELS}" y="{top}" width="{width:.1}" height="16" fill="{colour}"/>"#)
    };
    let rows = shares.iter().enumerate().map(|(index, &(name, share))| {
        let (top, label) = (
            40 + index * ROW,
            name.rsplit_once(", ").map_or(name, |(label, _unit)| label),
        );
        let text = |x: usize, text: &str| {
            format!(
                r#"<text x="{x}" y="{}" text-anchor="end">{text}</text>"#,
                top + 13
            )
        };
        let percent = text(WIDTH - 10, &format!("{:.0}%", share * 100.0));
        [
            text(LABELS - 8, label),
            bar(top, 1.0, "#d9dde3"),
            bar(top, share, "#1f6feb"),
            percent,
            "\n".into(),
        ]
        .concat()
    });
    let (rows, height) = (rows.collect::<String>(), 50 + shares.len() * ROW);
    (!shares.is_empty()).then(|| {
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="{LABELS}" y="24" font-weight="bold">Hostplane's cost as a share of the peer's</text>
{rows}</svg>
"#
        )
    })
}
