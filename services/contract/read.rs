use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::domain::FieldError;

pub fn read_object<T: DeserializeOwned>(raw: &RawValue) -> Result<T, FieldError> {
    // Serde would also fill a struct from an array, by position.
    if !raw.get().starts_with('{') {
        return Err(FieldError::whole("expected a JSON object"));
    }
    let mut deserializer = serde_json::Deserializer::from_str(raw.get());
    serde_path_to_error::deserialize(&mut deserializer).map_err(|error| {
        let message = error.inner().to_string();
        // The position counts from the item, not from the message, so it would mislead.
        let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
        FieldError::new(error.path().to_string().trim_start_matches('.'), message)
    })
}

/// Reads a field that was given, so that a null does not pass for its absence.
pub(super) fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}
