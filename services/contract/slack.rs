use std::fmt;

use uuid::Uuid;

/// A card button's `value`. It pins the revision that the card shows.
pub struct SlackButton {
    pub draft: Uuid,
    pub revision: i32,
}

impl fmt::Display for SlackButton {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.draft, self.revision)
    }
}

impl SlackButton {
    pub fn read(value: &str) -> Option<Self> {
        let (draft, revision) = value.split_once(':')?;
        Some(Self { draft: draft.parse().ok()?, revision: revision.parse().ok()? })
    }
}
