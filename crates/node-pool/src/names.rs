//! Names that must be HyperShift's to the letter, because a new name replaces nodes.

use hostplane_engine::hash;

const TOKEN: &str = "token-";
const USER_DATA: &str = "user-data-";

pub fn token(pool: &str, hash: &str) -> String {
    format!("{TOKEN}{pool}-{hash}")
}

pub fn user_data(pool: &str, hash: &str) -> String {
    format!("{USER_DATA}{pool}-{hash}")
}

pub fn is_token(name: &str) -> bool {
    name.starts_with(TOKEN)
}

pub fn is_user_data(name: &str) -> bool {
    name.starts_with(USER_DATA)
}

/// The pool in the name of a token or of user data.
pub fn pool_of(secret: &str) -> Option<&str> {
    let rest = secret
        .strip_prefix(TOKEN)
        .or(secret.strip_prefix(USER_DATA))?;
    Some(rest.rsplit_once('-')?.0)
}

/// The hash that ends the name of a token or of user data.
pub fn hash_of(secret: &str) -> &str {
    secret.rsplit('-').next().unwrap_or_default()
}

pub fn template(pool: &str, hash: &str) -> String {
    join(pool, hash, 253)
}

/// Stands in for a template while that is made again.
pub fn spare_template(template: &str) -> String {
    format!("{template}-spare")
}

/// Both the key and the value of the label that selects a pool's Machines.
pub fn selector(infra_id: &str, cluster: &str, pool: &str) -> String {
    join(&format!("{infra_id}-{cluster}"), pool, 43)
}

/// `base-suffix`, in which a hash stands for what does not fit.
pub fn join(base: &str, suffix: &str, limit: usize) -> String {
    let whole = format!("{base}-{suffix}");
    let start = |length| &base[..base.floor_char_boundary(length)];
    match limit.saturating_sub(10 + suffix.len()) {
        _ if whole.len() <= limit => whole,
        0 => format!("{}-{}", start(limit - 9), hash::of_text(&whole)),
        room => format!("{}-{}-{suffix}", start(room), hash::of_text(base)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_too_long_is_shortened_with_a_hash() {
        assert_eq!(selector("infra", "one", "pool"), "infra-one-pool");

        let (infra, base) = ("i".repeat(40), format!("{}-one", "i".repeat(40)));
        assert_eq!(
            selector(&infra, "one", "pool"),
            format!("{}-{}-pool", &infra[..29], hash::of_text(base))
        );

        let pool = "p".repeat(40);
        let hash = hash::of_text(format!("infra-one-{pool}"));
        assert_eq!(selector("infra", "one", &pool), format!("infra-one-{hash}"));
        assert_eq!(selector(&infra, "one", &pool).len(), 43);
    }
}
