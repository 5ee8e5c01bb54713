//! AES-CBC, as an API server stores a value: the IV, and then the blocks.

use aws_lc_rs::cipher::{
    AES_128, AES_192, AES_256, DecryptingKey, DecryptionContext, UnboundCipherKey,
};

/// The start of the plain text. A wrong key gives noise, and no error.
pub fn first_block(key: &[u8], stored: &[u8]) -> Option<[u8; 16]> {
    let algorithm = match key.len() {
        16 => &AES_128,
        24 => &AES_192,
        _ => &AES_256,
    };
    let key = DecryptingKey::cbc(UnboundCipherKey::new(algorithm, key).ok()?).ok()?;
    let (iv, blocks) = stored.split_first_chunk::<16>()?;
    let mut block = *blocks.first_chunk()?;
    key.decrypt(&mut block, DecryptionContext::Iv128(iv.into()))
        .ok()?;
    Some(block)
}
