//! Text for people. A reviewer must see all that a draft holds. Characters that show nothing, reorder the text
//! around them or steer a terminal are spelled out.

use chrono::Utc;

use super::domain::Time;

pub enum Piece<'a> {
    Text(&'a str),
    Hidden(char),
}

fn is_hidden(character: char) -> bool {
    match character {
        '\n' | '\t' => false,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' => true,
        '\u{180b}'..='\u{180f}'
        | '\u{200b}'..='\u{200f}'
        | '\u{2028}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}' => true,
        // All variation selectors but the two that choose between emoji and text style.
        '\u{3164}' | '\u{fe00}'..='\u{fe0d}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' => true,
        '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}' => true,
        _ => character.is_control(),
    }
}

pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for (index, character) in text.char_indices().filter(|(_, character)| is_hidden(*character)) {
        pieces.push(Piece::Text(&text[start..index]));
        start = index + character.len_utf8();
        // A Windows line end is only a line end.
        if !text[index..].starts_with("\r\n") {
            pieces.push(Piece::Hidden(character));
        }
    }
    pieces.push(Piece::Text(&text[start..]));
    pieces
}

pub fn code_point(character: char) -> String {
    format!("U+{:04X}", u32::from(character))
}

/// The text with each hidden character written as `‹U+202E›`.
pub fn reveal(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for piece in pieces(text) {
        match piece {
            Piece::Text(text) => shown.push_str(text),
            Piece::Hidden(character) => shown.extend(["‹", &code_point(character), "›"]),
        }
    }
    shown
}

/// For a place that holds one line, where a second could pass for another field.
pub fn reveal_line(text: &str) -> String {
    reveal(text).replace('\n', "↵").replace('\t', " ")
}

pub fn time_left(until: Time) -> String {
    match (until - Utc::now()).num_seconds() {
        ..=0 => "0s".to_owned(),
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..259_200 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_and_direction_marks_are_spelled_out() {
        let shown = super::reveal("Grüße\r\n\u{1b}[2Jpay \u{202e}001\rx");
        assert_eq!(shown, "Grüße\n‹U+001B›[2Jpay ‹U+202E›001‹U+000D›x");
    }
}
