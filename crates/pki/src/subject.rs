//! Subjects that rcgen cannot write: one with several organizations, or another certificate's.

use rcgen::{KeyPair, SigningKey};
use yasna::DERWriter;
use yasna::models::ObjectIdentifier;

use crate::Error;

const ORGANIZATION: [u64; 4] = [2, 5, 4, 10];
const COMMON_NAME: [u64; 4] = [2, 5, 4, 3];
/// After version, serial, algorithm, issuer and validity.
const SUBJECT_FIELD: usize = 5;

/// The certificate with another subject, signed again. As in Go, the organizations share one set.
pub(crate) fn replace(
    certificate: &[u8],
    common_name: &str,
    organizations: &[String],
    signer: &KeyPair,
) -> Result<Vec<u8>, Error> {
    let subject = yasna::construct_der(|writer| {
        writer.write_sequence(|name| {
            write_set(name.next(), &ORGANIZATION, organizations);
            write_set(name.next(), &COMMON_NAME, &[common_name.to_owned()]);
        });
    });
    sign_again(certificate, subject, signer)
}

/// The certificate with the `subject` that is given in DER.
pub(crate) fn sign_again(
    certificate: &[u8],
    subject: Vec<u8>,
    signer: &KeyPair,
) -> Result<Vec<u8>, Error> {
    let Ok([body, algorithm, _]) = <[_; 3]>::try_from(fields(certificate)?) else {
        return Err(Error::UnreadableCertificate);
    };
    let mut body = fields(&body)?;
    *body
        .get_mut(SUBJECT_FIELD)
        .ok_or(Error::UnreadableCertificate)? = subject;
    let body = sequence(&body);
    let signature = signer.sign(&body)?;
    let signature =
        yasna::construct_der(|writer| writer.write_bitvec_bytes(&signature, signature.len() * 8));
    Ok(sequence(&[body, algorithm, signature]))
}

fn write_set(writer: DERWriter, attribute: &[u64], values: &[String]) {
    writer.write_set_of(|set| {
        for value in values {
            set.next().write_sequence(|pair| {
                pair.next()
                    .write_oid(&ObjectIdentifier::from_slice(attribute));
                pair.next().write_utf8_string(value);
            });
        }
    });
}

fn fields(sequence: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
    yasna::parse_der(sequence, |reader| {
        reader.collect_sequence_of(|field| field.read_der())
    })
    .map_err(|_| Error::UnreadableCertificate)
}

fn sequence(fields: &[Vec<u8>]) -> Vec<u8> {
    yasna::construct_der(|writer| {
        writer.write_sequence(|sequence| {
            fields
                .iter()
                .for_each(|field| sequence.next().write_der(field))
        });
    })
}
