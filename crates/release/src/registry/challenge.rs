//! A `WWW-Authenticate` header.

#[derive(Debug, PartialEq, Eq)]
pub enum Challenge {
    Basic,
    Bearer {
        realm: String,
        service: Option<String>,
    },
}

impl Challenge {
    pub fn parse(header: &str) -> Option<Self> {
        let (scheme, parameters) = header.split_once(' ').unwrap_or((header, ""));
        match scheme.to_ascii_lowercase().as_str() {
            "basic" => Some(Self::Basic),
            "bearer" => Some(Self::Bearer {
                realm: parameter(parameters, "realm")?,
                service: parameter(parameters, "service"),
            }),
            _ => None,
        }
    }
}

fn parameter(mut rest: &str, wanted: &str) -> Option<String> {
    loop {
        let (name, tail) = rest.split_once('=')?;
        let value;
        (value, rest) = match tail.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => tail.split_once(',').unwrap_or((tail, "")),
        };
        if name.trim_matches([' ', ',']).eq_ignore_ascii_case(wanted) {
            return Some(value.trim().into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_or_an_equals_sign_in_quotes_stays_in_its_value() {
        let header =
            r#"bearer scope="repository:a:pull,push", Realm="https://a.io/t?x=1",service=a.io"#;
        let expected = Challenge::Bearer {
            realm: "https://a.io/t?x=1".into(),
            service: Some("a.io".into()),
        };
        assert_eq!(Challenge::parse(header), Some(expected));
        assert_eq!(
            Challenge::parse(r#"Basic realm="x""#),
            Some(Challenge::Basic)
        );
        for header in ["", "Negotiate", "Bearer", r#"Bearer realm="open"#] {
            assert_eq!(Challenge::parse(header), None, "{header}");
        }
    }
}
