//! minijinja compares values of different types by type, so `"low" >= 0.95` is true and `"1" == 1` is
//! false, and its operators cannot be replaced. So comparisons are rewritten before they are compiled.

const AS_NUMBER: &str = " | number ";
pub(super) const LIKE: &str = "__like";
pub(super) const LIKE_ONE_OF: &str = "__like_one_of";
const KEYWORDS: &[&str] = &["and", "or", "if", "else", "in", "not", "is", "recursive"];

/// `x > 5` becomes `x | number > 5`, `x == y` becomes `x | __like(y) == y`, and `x == none` becomes
/// `x is none()`, which also knows the null of a text template. In a template, only the inside of tags is code.
pub(super) fn rewrite(source: &str, is_template: bool) -> String {
    let (mut out, mut rest) = (String::new(), source);
    if !is_template {
        rest = rewrite_code(rest, &mut out, false);
    }
    while let Some(start) = rest.find('{').filter(|_| is_template) {
        let tag = &rest[start..];
        let (length, is_code) = match tag.as_bytes().get(1) {
            Some(b'#') => (tag[2..].find("#}").map_or(tag.len(), |end| end + 4), false),
            Some(b'%') if is_tag(tag, "raw") => (raw_length(tag), false),
            Some(b'%' | b'{') => (2 + usize::from(tag[2..].starts_with(['-', '+'])), true),
            _ => (1, false),
        };
        out.push_str(&rest[..start + length]);
        rest = if is_code {
            rewrite_code(&tag[length..], &mut out, tag.starts_with("{%"))
        } else {
            &tag[length..]
        };
    }
    out + rest
}

/// The operand that is being written, which may turn out to be the left side of a comparison.
#[derive(Clone, Copy)]
struct Operand {
    start: usize,
    /// A filter behind `a + b` would get only `b`.
    needs_brackets: bool,
}

impl Operand {
    fn after(out: &str) -> Self {
        Self { start: out.len(), needs_brackets: false }
    }

    fn append(self, out: &mut String, suffix: &str) {
        if self.needs_brackets {
            out.insert_str(self.start, " (");
            out.push(')');
        }
        out.push_str(suffix);
    }
}

/// Rewrites up to the end of the tag, and returns what follows. A statement starts with its name.
fn rewrite_code<'a>(mut rest: &'a str, out: &mut String, mut is_at_statement: bool) -> &'a str {
    let (mut left, mut outer) = (Operand::after(out), Vec::new());
    let (mut last_word, mut is_loop_head) = ("", false);
    // Where right sides end that are to be read as numbers, counted from the end of the source.
    let mut number_ends: Vec<usize> = Vec::new();
    loop {
        if number_ends.pop_if(|end| rest.len() <= *end).is_some() {
            out.push_str(AS_NUMBER);
        }
        let is_at_end = outer.is_empty() && (rest.starts_with("}}") || rest.starts_with("%}"));
        let Some(character) = rest.chars().next().filter(|_| !is_at_end) else { return rest };
        let (token, after) = rest.split_at(token_length(rest, character));
        let mut starts_operand = ",:=<>([{".contains(character);
        match token {
            "(" | "[" | "{" => outer.push(left),
            ")" | "]" | "}" => left = outer.pop().unwrap_or(left),
            "+" | "-" | "*" | "/" | "%" | "~" | "is" => left.needs_brackets = true,
            "==" | "!=" => {
                if let Some(after) = after_none(after) {
                    left.append(out, if token == "==" { " is none()" } else { " is not none()" });
                    rest = after;
                    continue;
                }
                left.append(out, &format!(" | {LIKE}({}) ", operand(after, "")));
                starts_operand = true;
            }
            "<" | ">" | "<=" | ">=" => {
                let first_term = operand(after, "+-*/%");
                if after.trim_start().trim_start_matches('-').starts_with(|next: char| next.is_ascii_digit())
                {
                    out.push_str(AS_NUMBER);
                } else if ends_with_number(out) && !first_term.is_empty() {
                    number_ends.push(after.len() - first_term.len());
                }
            }
            _ if last_word == "is" => {}
            _ if is_in_name(character) => {
                let list = match token {
                    "in" if std::mem::take(&mut is_loop_head) || last_word == "not" => None,
                    "in" => Some(after),
                    "not" if first_word(after.trim_start()) == "in" => Some(&after.trim_start()[2..]),
                    _ => None,
                };
                if let Some(list) = list {
                    left.append(out, &format!(" | {LIKE_ONE_OF}({}) ", operand(list, "")));
                }
                is_loop_head |= is_at_statement && token == "for";
                starts_operand = std::mem::take(&mut is_at_statement) || KEYWORDS.contains(&token);
            }
            _ => {}
        }
        out.push_str(token);
        if starts_operand {
            left = Operand::after(out);
        }
        if !character.is_whitespace() {
            last_word = token;
        }
        rest = after;
    }
}

fn is_tag(text: &str, name: &str) -> bool {
    let is_space = |character: char| character.is_ascii_whitespace();
    fn unsigned(text: &str) -> &str {
        text.strip_prefix(['-', '+']).unwrap_or(text)
    }
    let after_name = unsigned(&text[2..]).trim_start_matches(is_space).strip_prefix(name);
    after_name.is_some_and(|rest| unsigned(rest.trim_start_matches(is_space)).starts_with("%}"))
}

/// Up to the tag that ends the raw block.
fn raw_length(block: &str) -> usize {
    let mut tags = block.match_indices("{%").map(|(start, _)| start);
    tags.find(|start| is_tag(&block[*start..], "endraw")).unwrap_or(block.len())
}

fn token_length(code: &str, first: char) -> usize {
    match first {
        '"' | '\'' => string_length(code, first),
        '=' | '!' | '<' | '>' if code[1..].starts_with('=') => 2,
        _ => first_word(code).len().max(first.len_utf8()),
    }
}

fn first_word(code: &str) -> &str {
    &code[..code.len() - code.trim_start_matches(is_in_name).len()]
}

/// The right side of a comparison, up to whatever binds less tightly, or one of `operators`.
fn operand<'a>(code: &'a str, operators: &str) -> &'a str {
    let (mut depth, mut rest) = (0, code);
    while let Some(character) = rest.chars().next() {
        let ends = ",:)]}=!<>".contains(character) || operators.contains(character);
        match character {
            _ if depth == 0 && (ends || rest.starts_with("%}") || KEYWORDS.contains(&first_word(rest))) => {
                break;
            }
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            _ => {}
        }
        rest = &rest[token_length(rest, character)..];
    }
    // A sign before the end of a tag controls white space.
    code[..code.len() - rest.len()].trim_end_matches(['-', '+']).trim_end()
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
