//! Prints each figure beside the peer's and its target, and keeps it for the chart.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::{Value, json};

pub enum Target {
    None,
    AtMost(f64),
    AtLeast(f64),
}

impl Target {
    /// Times compare only side by side, so without a peer there is none.
    pub fn share_of(peer: Option<f64>, share: f64) -> Self {
        peer.map_or(Self::None, |peer| Self::AtMost(peer * share))
    }
}

pub struct Table {
    has_missed: bool,
    /// By name. Those of earlier runs stay until they are measured again.
    figures: Value,
}

fn kept(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

pub fn median(values: Vec<f64>) -> f64 {
    percentile(values, 50)
}

pub fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() * percent / 100]
}

impl Table {
    pub fn new() -> Self {
        println!(
            "{:<62} {:>9} {:>9} {:>6} {:>11}",
            "", "ours", "peer", "ratio", "target"
        );
        let earlier = fs::read(kept("figures.json"))
            .ok()
            .and_then(|text| serde_json::from_slice(&text).ok());
        Self {
            has_missed: false,
            figures: earlier.unwrap_or_default(),
        }
    }

    pub fn row(&mut self, figure: &str, ours: f64, peer: Option<f64>, target: Target) {
        let (wanted, is_met) = match target {
            Target::None => (String::new(), true),
            Target::AtMost(limit) => (format!("<= {limit:.2}"), ours <= limit),
            Target::AtLeast(limit) => (format!(">= {limit:.2}"), ours >= limit),
        };
        self.has_missed |= !is_met;
        self.figures[figure] = json!({ "ours": ours, "peer": peer });
        fs::write(kept("figures.json"), format!("{:#}\n", self.figures)).unwrap();
        let ratio = peer
            .map(|peer| ours / peer)
            .filter(|ratio| ratio.is_finite());
        let [peer, ratio] =
            [peer, ratio].map(|one| one.map(|one| format!("{one:.2}")).unwrap_or_default());
        println!(
            "{figure:<62} {ours:>9.2} {peer:>9} {ratio:>6} {wanted:>11}{}",
            if is_met { "" } else { "  MISSED" }
        );
    }

    /// Ours may be at most `share` of theirs.
    pub fn ratio(&mut self, figure: &str, [ours, theirs]: [f64; 2], share: f64) {
        self.row(figure, ours, Some(theirs), Target::AtMost(theirs * share));
    }

    pub fn finish(self) -> ExitCode {
        if let Some(chart) = crate::chart::draw(&self.figures) {
            fs::write(kept("performance.svg"), chart).unwrap();
            println!("The chart is {}", kept("performance.svg").display());
        }
        if self.has_missed {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        }
    }
}
