use std::time::Duration;

use anyhow::{Context, bail, ensure};

/// Go counts nanoseconds in an `i64`: about 292 years.
const MAX_NANOS: u128 = i64::MAX as u128;
/// Further digits are worth less than a nanosecond, even in hours.
const FRACTION_DIGITS: usize = 18;

/// Parses `30s`, `1h30m` or `1.5s`. No setting has a use for a negative duration.
pub fn parse_duration(text: &str) -> anyhow::Result<Duration> {
    ensure!(!text.starts_with('-'), "a duration cannot be negative");
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return Ok(Duration::ZERO);
    }
    ensure!(!rest.is_empty(), "expected a duration such as 30s or 1h30m");

    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        total += nanos(number, unit)?;
        ensure!(total <= MAX_NANOS, "a duration can be at most 292 years");
        rest = tail;
    }
    Ok(Duration::from_nanos(u64::try_from(total)?))
}

fn nanos(number: &str, unit: &str) -> anyhow::Result<u128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    ensure!(
        !fraction.contains('.') && whole.len() + fraction.len() > 0,
        "expected a duration such as 30s or 1h30m"
    );
    let scale: u128 = match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        "" => bail!("{number} needs one of the units ns, us, ms, s, m and h"),
        _ => bail!("{unit:?} is none of the units ns, us, ms, s, m and h"),
    };
    let whole: u64 = format!("0{whole}")
        .parse()
        .context("a duration can be at most 292 years")?;
    let fraction: u128 = format!("{fraction:0<FRACTION_DIGITS$.FRACTION_DIGITS$}").parse()?;
    Ok(u128::from(whole) * scale + fraction * scale / 10u128.pow(FRACTION_DIGITS as u32))
}

/// As Go prints it, so that `90m` and `1.5h` are no difference to a Go program's object.
pub fn respell_duration(text: &str) -> anyhow::Result<String> {
    parse_duration(text).map(spell_duration)
}

/// As Go prints it.
pub fn spell_duration(duration: Duration) -> String {
    let whole = duration.as_secs();
    let fraction = format!(".{:09}", duration.subsec_nanos());
    let seconds = format!(
        "{}{}s",
        whole % 60,
        fraction.trim_end_matches('0').trim_end_matches('.')
    );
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
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_duration_is_spelled_as_go_spells_it() {
        let texts = ["0", "10s", "300s", "1.5h", "48h", "1m500ms", "0.25s"];
        let spelled = texts.map(|text| respell_duration(text).unwrap());
        assert_eq!(
            spelled,
            ["0s", "10s", "5m0s", "1h30m0s", "48h0m0s", "1m0.5s", "250ms"]
        );
        assert!(respell_duration("soon").is_err());
    }

    #[test]
    fn reads_every_form_of_go() {
        for (text, micros) in [
            ("0", 0),
            ("+5s", 5_000_000),
            ("1h30m", 5_400_000_000),
            ("1.5s", 1_500_000),
            (".5ms", 500),
            ("5.s", 5_000_000),
            ("2µs3us", 5),
            ("0.3333333333333333333333h", 1_199_999_999),
        ] {
            assert_eq!(parse_duration(text).unwrap().as_micros(), micros, "{text}");
        }
    }

    #[test]
    fn refuses_what_is_no_duration() {
        for text in [
            "", "5", "s", ".s", "1d", "-1s", "1 s", "1.2.3s", "2562048h", "1e3s", "+",
        ] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    proptest! {
        #[test]
        fn terms_add_up(hours in 0..100_000u64, minutes in 0..999u64, millis in 0..99_999u64) {
            let text = format!("{hours}h{minutes}m{}.{:03}s", millis / 1000, millis % 1000);
            let expected = Duration::from_millis((hours * 60 + minutes) * 60_000 + millis);
            prop_assert_eq!(parse_duration(&text).unwrap(), expected);
        }

        #[test]
        fn whatever_is_accepted_survives_printing(text in "([0-9]{0,21}\\.?[0-9]{0,21}[nuµmshé]{1,2}){1,2}|\\PC*") {
            if let Ok(duration) = parse_duration(&text) {
                prop_assert_eq!(parse_duration(&format!("{duration:?}")).unwrap(), duration);
            }
        }
    }
}
