//! minijinja compares values of different types by type, so `"low" >= 0.95` is true and `"1" == 1` is
//! false, and its operators cannot be replaced. So comparisons are rewritten before they are compiled.

const AS_NUMBER: &str = " | number ";
pub(super) const LIKE: &str = "__like";
pub(super) const LIKE_ONE_OF: &str = "__like_one_of";

/// `x > 5` becomes `x | number > 5`, `x == y` becomes `x | __like(y) == y`, and `x == none` becomes
/// `x is none`, which also knows the null of a text template. In a template, only the inside of tags is code.
pub(super) fn rewrite(source: &str, is_template: bool) -> String {
    let (mut out, mut rest, mut is_code) = (String::new(), source, !is_template);
    let (mut last_word, mut is_loop_head) = ("", false);
    while let Some(character) = rest.chars().next() {
        let mut length = character.len_utf8();
        match character {
            '{' if is_template && !is_code && starts_raw_block(rest) => {
                length = rest.find("endraw").unwrap_or(rest.len())
            }
            '{' if is_template && (rest.starts_with("{{") || rest.starts_with("{%")) => is_code = true,
            '}' | '%' if is_template && rest[1..].starts_with('}') => is_code = false,
            '"' | '\'' if is_code => length = string_length(rest, character),
            '=' | '!' if is_code && rest[1..].starts_with('=') => {
                if let Some(after) = after_none(&rest[2..]) {
                    out.push_str(if character == '=' { " is none" } else { " is not none" });
                    rest = after;
                    continue;
                }
                out.push_str(&format!(" | {LIKE}({}) ", operand(&rest[2..])));
            }
            '<' | '>' if is_code => {
                let operand = rest[1..].trim_start_matches('=').trim_start();
                if operand.trim_start_matches('-').starts_with(|next: char| next.is_ascii_digit()) {
                    out.push_str(AS_NUMBER);
                } else if let Some(after) = after_path(operand).filter(|_| ends_with_number(&out)) {
                    out.extend([&rest[..rest.len() - after.len()], AS_NUMBER]);
                    rest = after;
                    continue;
                }
            }
            _ if is_code && is_in_name(character) => {
                let word = first_word(rest);
                let after = rest[word.len()..].trim_start();
                let list = match (last_word, word) {
                    (_, "in") if std::mem::take(&mut is_loop_head) => None,
                    ("is", _) | ("not", "in") => None,
                    (_, "in") => Some(after),
                    (_, "not") if first_word(after) == "in" => Some(&after[2..]),
                    _ => None,
                };
                out.extend(list.map(|list| format!(" | {LIKE_ONE_OF}({}) ", operand(list))));
                is_loop_head |= word == "for";
                (last_word, length) = (word, word.len());
            }
            _ => {}
        }
        if !is_in_name(character) && !character.is_whitespace() {
            last_word = "";
        }
        out.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    out
}

fn starts_raw_block(text: &str) -> bool {
    text.strip_prefix("{%")
        .is_some_and(|tag| first_word(tag.trim_start_matches(['-', '+']).trim_start()) == "raw")
}

fn first_word(code: &str) -> &str {
    &code[..code.len() - code.trim_start_matches(is_in_name).len()]
}

/// The right side of a comparison, up to whatever binds less tightly.
fn operand(code: &str) -> &str {
    const ENDINGS: &[&str] = &["and", "or", "if", "else", "in", "not", "is", "recursive"];
    let (mut depth, mut rest) = (0, code);
    while let Some(character) = rest.chars().next() {
        let word = first_word(rest);
        let ends = ",:)]}=!<>".contains(character) || rest.starts_with("%}") || ENDINGS.contains(&word);
        let mut length = word.len().max(character.len_utf8());
        match character {
            _ if ends && depth == 0 => break,
            '"' | '\'' => length = string_length(rest, character),
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            _ => {}
        }
        rest = &rest[length..];
    }
    // A sign before the end of a tag controls white space.
    code[..code.len() - rest.len()].trim_end_matches(['-', '+'])
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '.'
}

fn string_length(text: &str, quote: char) -> usize {
    let mut is_escaped = false;
    let closes = |(_, character): &(usize, char)| {
        let closes = !is_escaped && *character == quote;
        is_escaped = !is_escaped && *character == '\\';
        closes
    };
    text.char_indices().skip(1).find(closes).map_or(text.len(), |(index, _)| index + 1)
}

fn after_none(text: &str) -> Option<&str> {
    let text = text.trim_start();
    text.strip_prefix("none")
        .or_else(|| text.strip_prefix("None"))
        .filter(|after| !after.starts_with(is_in_name))
}

fn ends_with_number(code: &str) -> bool {
    code.trim_end()
        .rsplit(|character| !is_in_name(character))
        .next()
        .is_some_and(|word| word.parse::<f64>().is_ok())
}

/// If the operand is only a dotted path, returns the text that follows it.
fn after_path(operand: &str) -> Option<&str> {
    let mut after = operand.trim_start_matches(is_in_name);
    while after.starts_with('[') {
        after = after.split_once(']')?.1.trim_start_matches(is_in_name);
    }
    (after.len() < operand.len() && !after.trim_start().starts_with(['|', '(', '~'])).then_some(after)
}
