//! Turns what a person searches for into regular expressions that ignore case and accents. Postgres's
//! own `lower` follows the database's locale, and under the C locale it knows only ASCII.

use std::{collections::HashMap, sync::LazyLock};

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// A longer text would make a pattern that Postgres refuses.
const MOST_CHARACTERS: usize = 200;
const ACCENTS: &str = r"[\u0300-\u036f]*";

/// For each plain lower-case letter, the characters that are another case of it or bear an accent.
static SPELLINGS: LazyLock<HashMap<char, Vec<char>>> = LazyLock::new(|| {
    let mut spellings: HashMap<char, Vec<char>> = HashMap::new();
    for character in ('A'..='\u{2dff}').filter(|character| plain(*character) != *character) {
        spellings.entry(plain(character)).or_default().push(character);
    }
    spellings
});

fn plain(character: char) -> char {
    let mut parts = character.nfd();
    let base = parts.next().filter(|_| parts.all(is_combining_mark)).unwrap_or(character);
    // By way of upper case, so that the two Greek sigmas meet.
    let upper = Some(base.to_uppercase()).filter(|upper| upper.len() == 1).and_then(|mut upper| upper.next());
    upper.unwrap_or(base).to_lowercase().next().unwrap_or(base)
}

/// Makes one pattern for each word. Every character is written as its number, so none is ever an operator.
pub(super) fn patterns(search: &str) -> Vec<String> {
    let search: String = search.nfc().take(MOST_CHARACTERS).collect();
    let class = |character: char| {
        let letter = plain(character);
        let spellings =
            [letter, character].into_iter().chain(SPELLINGS.get(&letter).into_iter().flatten().copied());
        let numbers: String = spellings.map(|spelling| format!(r"\U{:08x}", u32::from(spelling))).collect();
        format!("[{numbers}]")
    };
    search.split_whitespace().map(|word| word.chars().map(class).collect::<Vec<_>>().join(ACCENTS)).collect()
}
