//! Bodies that compress about as badly as mail does, since a repeated sentence flatters any compression.

use std::sync::LazyLock;

use rand::{RngExt, SeedableRng, rngs::StdRng};

/// The manual supplies English words at their natural frequencies.
const MANUAL: [&str; 4] = [
    include_str!("../../docs/reviewers.md"),
    include_str!("../../docs/producers.md"),
    include_str!("../../docs/delivery.md"),
    include_str!("../../docs/operations.md"),
];

static WORDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let words = MANUAL.iter().flat_map(|page| page.split_whitespace());
    words
        .filter(|word| word.bytes().all(|byte| byte.is_ascii_alphabetic() || b".,".contains(&byte)))
        .collect()
});

/// Each index has a body of its own, which starts with it. The text needs no escaping in a quoted string of JSON, SQL or CSV.
pub fn body(index: u64, bytes: usize) -> String {
    let (mut random, mut body) = (StdRng::seed_from_u64(index), format!("{index:0>8}"));
    while body.len() < bytes {
        let phrase = WORDS.iter().skip(random.random_range(..WORDS.len())).take(random.random_range(2..8));
        body.extend(phrase.flat_map(|word| [" ", word]));
    }
    body.truncate(bytes);
    body
}
