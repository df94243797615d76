//! The order of a list of drafts, and a place in it.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{DraftQuery, Page};
use crate::domain::{Access, FieldError, Status, Time, named_enum};

named_enum! {
    Sort { Newest = "newest", Expiry = "expiry" }
}

/// A draft's place in a list. By expiry it holds the time too, since a revision moves the draft itself. Two
/// cursors of one list compare as text in the way that they do as values.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Cursor {
    pub expires_at: Option<Time>,
    pub id: Uuid,
}

impl Cursor {
    pub const PATTERN: &str = "^([0-9]{17}_)?[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$";
}

impl From<Uuid> for Cursor {
    fn from(id: Uuid) -> Self {
        Self { expires_at: None, id }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.expires_at {
            Some(time) => write!(formatter, "{:017}_{}", time.timestamp_micros(), self.id),
            None => self.id.fmt(formatter),
        }
    }
}

impl FromStr for Cursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let Some((micros, id)) = text.split_once('_') else {
                return text.parse::<Uuid>().ok().map(Self::from);
            };
            let micros = micros.parse().ok().filter(|micros| *micros >= 0)?;
            Some(Self { expires_at: Some(Time::from_timestamp_micros(micros)?), id: id.parse().ok()? })
        };
        read().ok_or("expected the cursor that an earlier page gave")
    }
}

impl TryFrom<String> for Cursor {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}

impl DraftQuery {
    pub fn is_by_expiry(&self) -> bool {
        self.sort == Some(Sort::Expiry)
    }

    pub fn cursor_of(&self, id: Uuid, expires_at: Time) -> Cursor {
        Cursor { expires_at: self.is_by_expiry().then_some(expires_at), id }
    }

    /// As [`Page::cut`], but a search that ended early goes on from there.
    pub fn page<T>(&self, found: Vec<T>, limit: i64, cursor_of: impl Fn(&T) -> Cursor) -> Page<T> {
        let Page { items, next_cursor } = Page::cut(found, limit, |item| cursor_of(item).to_string());
        Page { items, next_cursor: next_cursor.or(self.last.map(String::from)) }
    }

    /// Checks that its parts fit together, and says who "me" is.
    pub fn asked_by(self, asker: &Access) -> Result<Self, FieldError> {
        if self.is_by_expiry() && self.status.is_some_and(|status| status != Status::Pending) {
            return Err(FieldError::new("sort", "only pending drafts can be listed by expiry"));
        }
        if self.cursor.is_some_and(|cursor| cursor.expires_at.is_some() != self.is_by_expiry()) {
            return Err(FieldError::new("cursor", "is of a list in another order"));
        }
        let status = if self.is_by_expiry() { Some(Status::Pending) } else { self.status };
        Ok(Self { status, asker: Some(asker.clone()), ..self })
    }
}
