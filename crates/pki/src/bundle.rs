//! Several certificates in one PEM text.

use pem::Pem;
use x509_parser::prelude::{FromDer, X509Certificate};

use crate::{Error, key};

/// Succeeds if `text` is one or more X.509 certificates. Comments may stand before each.
pub fn check(text: &str) -> Result<(), Error> {
    let blocks = blocks(text)?;
    let are_readable = blocks
        .iter()
        .all(|block| X509Certificate::from_der(block.contents()).is_ok());
    let is_whole = text.trim_end().ends_with("-----END CERTIFICATE-----");
    (are_readable && is_whole)
        .then_some(())
        .ok_or(Error::UnreadableCertificate)
}

/// Each certificate of the texts once, in their order.
pub fn united(texts: &[&str]) -> Result<String, Error> {
    let mut distinct = Vec::new();
    for text in texts {
        for der in blocks(text)?.into_iter().map(Pem::into_contents) {
            if !distinct.contains(&der) {
                distinct.push(der);
            }
        }
    }
    Ok(distinct
        .into_iter()
        .map(|der| key::encode("CERTIFICATE", der))
        .collect())
}

/// Whether the first certificate of `authority` has signed the first of `certificate`. Keys may stand between them.
pub fn has_signed(authority: &str, certificate: &str) -> bool {
    let first = |text| {
        let blocks = pem::parse_many(text).ok()?;
        blocks
            .into_iter()
            .find(|block| block.tag() == "CERTIFICATE")
    };
    let verified = || {
        let (authority, leaf) = (first(authority)?, first(certificate)?);
        let (_, authority) = X509Certificate::from_der(authority.contents()).ok()?;
        let (_, leaf) = X509Certificate::from_der(leaf.contents()).ok()?;
        leaf.verify_signature(Some(authority.public_key())).ok()
    };
    verified().is_some()
}

fn blocks(text: &str) -> Result<Vec<Pem>, Error> {
    let blocks = pem::parse_many(text).map_err(|_| Error::UnreadableCertificate)?;
    // The parser skips a block that has no end.
    let are_all = blocks.len() == text.matches("-----BEGIN ").count();
    let are_certificates = blocks.iter().all(|block| block.tag() == "CERTIFICATE");
    (are_all && are_certificates)
        .then_some(blocks)
        .ok_or(Error::UnreadableCertificate)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Authority;

    #[test]
    fn a_bundle_holds_whole_certificates_and_each_once() {
        let made = |name| {
            Authority::generate(name, "test", jiff::Timestamp::now())
                .unwrap()
                .credential()
                .clone()
        };
        let (one, other) = (made("one"), made("other"));
        let both = format!("# one\n{}# other\n{}", one.certificate, other.certificate);
        check(&both).unwrap();
        assert_eq!(
            united(&[&both, &one.certificate, ""]).unwrap(),
            one.certificate.clone() + &other.certificate
        );

        let not_x509 = key::encode("CERTIFICATE", vec![1, 2, 3]);
        for bad in [
            "",
            "text",
            &both[..both.len() - 40],
            &(one.key + &both),
            &format!("{both}text"),
            &not_x509,
        ] {
            assert!(check(bad).is_err(), "{bad}");
        }
    }
}
