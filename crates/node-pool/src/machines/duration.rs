//! Durations as Cluster API writes them back, so that its spelling is no difference.

use std::time::Duration;

use hostplane_runtime::flags::parse_duration;

/// `None` if `text` is no duration.
pub fn respell(text: &str) -> Option<String> {
    parse_duration(text).ok().map(spell)
}

fn spell(duration: Duration) -> String {
    let whole = duration.as_secs();
    let fraction = format!(".{:09}", duration.subsec_nanos());
    let seconds = format!("{}{}s", whole % 60, fraction.trim_end_matches('0').trim_end_matches('.'));
    match (whole / 3600, whole / 60 % 60) {
        // Go's units below a second are those of `Debug`.
        (0, 0) if whole == 0 && !duration.is_zero() => format!("{duration:?}"),
        (0, 0) => seconds,
        (0, minutes) => format!("{minutes}m{seconds}"),
        (hours, minutes) => format!("{hours}h{minutes}m{seconds}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_spelled_as_go_spells_it() {
        let spelled = ["0", "10s", "8m", "90m", "1.5s", "0.25s"].map(|text| respell(text).unwrap());
        assert_eq!(spelled, ["0s", "10s", "8m0s", "1h30m0s", "1.5s", "250ms"]);
        assert_eq!(respell("soon"), None);
    }
}
