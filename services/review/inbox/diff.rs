//! Shows how one text differs from another, word by word.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::pages::shown;

pub(super) fn changes(before: &str, after: &str) -> String {
    let (before, after) = (before.replace("\r\n", "\n"), after.replace("\r\n", "\n"));
    let difference = TextDiff::configure().timeout(Duration::from_millis(100)).diff_words(&before, &after);
    let changes: Vec<_> = difference.iter_all_changes().collect();
    let (mut html, mut removed, mut added) = (String::new(), String::new(), String::new());
    for (index, change) in changes.iter().enumerate() {
        // A space that both texts share would chop a rewritten phrase into single words.
        let joins_changes = change.value() == " "
            && !(removed.is_empty() && added.is_empty())
            && changes.get(index + 1).is_some_and(|next| next.tag() != ChangeTag::Equal);
        match change.tag() {
            ChangeTag::Delete => removed.push_str(change.value()),
            ChangeTag::Insert => added.push_str(change.value()),
            ChangeTag::Equal if joins_changes => {
                [&mut removed, &mut added].into_iter().for_each(|text| text.push(' '))
            }
            ChangeTag::Equal => html += &(replacement(&mut removed, &mut added) + &shown(change.value())),
        }
    }
    html + &replacement(&mut removed, &mut added)
}

/// Empties both texts into their markup.
fn replacement(removed: &mut String, added: &mut String) -> String {
    let parts = [("del", std::mem::take(removed)), ("ins", std::mem::take(added))];
    let filled = parts.iter().filter(|(_, text)| !text.is_empty());
    filled.map(|(tag, text)| format!("<{tag}>{}</{tag}>", shown(text))).collect()
}
