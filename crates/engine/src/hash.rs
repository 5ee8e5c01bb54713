//! HyperShift's short hashes, which end up in names and must match its own.

/// 32-bit FNV-1a, as eight hex digits.
pub fn of_text(bytes: impl AsRef<[u8]>) -> String {
    format!("{:08x}", number(bytes.as_ref()))
}

pub(crate) fn number(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193)
    })
}

/// The same over a byte slice as Go prints it: `{}` is hashed as `[123 125]`.
pub fn of_listing(bytes: &[u8]) -> String {
    of_text(format!("{bytes:?}").replace(',', ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_listings_are_hashed_as_hypershift_hashes_them() {
        assert_eq!(of_text(""), "811c9dc5");
        assert_eq!(of_text("a"), "e40c292c");
        assert_eq!(of_listing(b"{}"), "829b997b");
    }
}
