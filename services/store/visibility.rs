//! The SQL form of [`Visibility`], which every list and count of drafts applies.

use sqlx::{
    Encode, Postgres, Type,
    encode::IsNull,
    error::BoxDynError,
    postgres::{PgArgumentBuffer, PgTypeInfo},
};

use crate::domain::Visibility;

/// The condition on a row of `drafts`, given the parameter that a [`Visibility`] is bound to.
macro_rules! visible {
    ($parameter:literal) => {
        concat!("(", $parameter, " IS NULL OR kind = ANY(", $parameter, "))")
    };
}
pub(super) use visible;

/// The condition on a row of `outcomes`, given the parameters for [`Visibility::sources`] and
/// [`Visibility::kinds`]. An item whose kind could not be read is hidden from those who are limited by kind.
macro_rules! visible_outcome {
    ($sources:literal, $kinds:literal) => {
        concat!(
            "(",
            $sources,
            " IS NULL OR source = ANY(",
            $sources,
            ")) AND (",
            $kinds,
            " IS NULL OR kind = ANY(",
            $kinds,
            "))"
        )
    };
}
pub(super) use visible_outcome;

impl Type<Postgres> for Visibility {
    fn type_info() -> PgTypeInfo {
        <Vec<String> as Type<Postgres>>::type_info()
    }
}

impl Encode<'_, Postgres> for Visibility {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        let kinds: &[String] = match self {
            Self::Everything => return Ok(IsNull::Yes),
            Self::Kinds(kinds) => kinds,
            // A source can write a draft that it knows the id of, and can list none.
            Self::Sources(_) => &[],
        };
        Encode::<Postgres>::encode(kinds, buffer)
    }
}
