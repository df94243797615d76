//! Bounds on what a draft can hold. They keep every event within the broker's smallest default
//! message size and every indexed value within a Postgres btree entry.

pub const DRAFT_BYTES: usize = 256 * 1024;
/// The part of [`DRAFT_BYTES`] set aside for ids, times and the decision.
pub const DRAFT_OVERHEAD_BYTES: usize = 2 * 1024;
/// For an entity, a scope, an occasion and an event id.
pub const ID_BYTES: usize = 512;
pub const NAME_BYTES: usize = 64;
pub const VERSION_BYTES: usize = 128;
pub const ACTOR_BYTES: usize = 256;
pub const REASON_BYTES: usize = 1000;
/// What a delivery answered comes on top of [`DRAFT_BYTES`].
pub const RESULT_BYTES: usize = 64 * 1024;
pub const FILE_BYTES: u64 = 25 * 1024 * 1024;
/// For all the attachments of one draft.
pub const ATTACHED_BYTES: u64 = 2 * FILE_BYTES;
pub const ATTACHMENTS: usize = 20;
pub const JSON_DEPTH: usize = 64;
pub const SCHEMA_BYTES: usize = 256 * 1024;
/// For a number that is checked against a schema, and for its exponent.
pub const CHECKED_DIGITS: usize = 400;
/// How many field names an approval may give as `shown`.
pub const SHOWN_FIELDS: usize = 64;
/// The most approvals that one rule may ask for.
pub const VOTERS: u8 = 10;
/// For what `not_by` renders, and for how many names a draft may exclude.
pub const NOT_BY_BYTES: usize = 1000;
pub const NOT_BY_NAMES: usize = 32;
/// A shorter token counts as one that can be guessed.
pub const LONG_TOKEN_CHARACTERS: usize = 16;
pub const ITEMS_PER_MESSAGE: usize = 10_000;
/// Without a bound, a source that never raises its version would grow each event for ever.
pub const CONTENTS_AT_MARK: usize = 64;
/// How many decided occasions a key remembers.
pub const OCCASIONS: usize = 64;
pub const HISTORY_MESSAGES: usize = 50;
/// A draft's history and its last sent text come on top of [`DRAFT_BYTES`].
pub const HISTORY_BYTES: usize = 96 * 1024;
pub const LAST_SENT_BYTES: usize = 8 * 1024;
/// How many messages a key lists by their hashes. It is more than a history holds, so a cut one is known.
pub const LISTED_MESSAGES: usize = 64;

/// For schemas: text that Postgres can store.
pub const TEXT_PATTERN: &str = r"^[^\x00]*$";
/// The same, and not blank. The class is `char::is_whitespace`, which `\s` is not.
pub const FILLED_PATTERN: &str = "^[^\\x00]*[^\\x00\\t-\\r \\x85\\xa0\u{1680}\u{2000}-\u{200a}\u{2028}\u{2029}\u{202f}\u{205f}\u{3000}][^\\x00]*$";
pub const NAME_PATTERN: &str = "^[A-Za-z0-9_-]{1,64}$";

pub fn is_guessable(token: &str) -> bool {
    token.trim().chars().nth(LONG_TOKEN_CHARACTERS - 1).is_none()
}

/// Checks a short piece of text that Postgres must store.
pub fn check_text(text: &str, max_bytes: usize) -> Result<(), String> {
    if text.len() > max_bytes {
        return Err(format!("is {} bytes long, and the limit is {max_bytes}", text.len()));
    }
    refuse_nul(text)
}

pub fn refuse_nul(text: &str) -> Result<(), String> {
    if text.contains('\0') {
        return Err("holds a NUL character".into());
    }
    Ok(())
}

/// Whether the text is safe as one token of a NATS subject and as a URL path segment.
pub fn is_token(text: &str, max_bytes: usize) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    (1..=max_bytes).contains(&text.len()) && text.bytes().all(allowed)
}

/// Shortens text from outside until it can be stored as a reason or a label.
pub fn clip(text: &str, max_bytes: usize) -> String {
    let kept = if text.len() <= max_bytes {
        text.to_owned()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(max_bytes - '…'.len_utf8())])
    };
    kept.replace('\0', "?")
}

/// A bad value as an error message shows it.
pub fn quote(text: &str) -> String {
    format!("{:?}", clip(text, 80))
}

/// A spreadsheet shows a long number as `1.23E+15`, and saves only those digits.
pub fn refuse_rounded_id(text: &str) -> Result<(), String> {
    let is_made_of = |part: &str, allowed: &str| {
        !part.is_empty() && part.chars().all(|character| allowed.contains(character))
    };
    let parts = text.split_once("E+").or_else(|| text.split_once("e+"));
    if parts.is_some_and(|(digits, exponent)| {
        is_made_of(digits, "0123456789.,") && is_made_of(exponent, "0123456789")
    }) {
        return Err(format!(
            "{} is a long number that a spreadsheet has rounded; format the column as text, and export it again from the original",
            quote(text)
        ));
    }
    Ok(())
}
