//! A proof that a request's writer holds a secret which its reader holds too.

use aws_lc_rs::hmac;

/// The proof tells nothing of `secret`, and fits no other request.
pub fn prove_possession(secret: &[u8], request: &[u8]) -> Vec<u8> {
    hmac::sign(&key(secret), request).as_ref().to_vec()
}

pub fn proves_possession(proof: &[u8], secret: &[u8], request: &[u8]) -> bool {
    hmac::verify(&key(secret), request, proof).is_ok()
}

/// Bootstrap tokens come from the same secret by SHA-512, so no proof gives one away.
fn key(secret: &[u8]) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, secret)
}
