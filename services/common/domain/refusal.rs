use super::named_enum;

named_enum! {
    /// Why a command was refused. The first that fits is given.
    RefusalCode {
        Invalid = "invalid",
        CommandIdReused = "command_id_reused",
        NotFound = "not_found",
        Expired = "expired",
        NotPending = "not_pending",
        NotExpired = "not_expired",
        Superseded = "superseded",
        StaleRevision = "stale_revision",
        NotWritten = "not_written",
        AlreadyWritten = "already_written",
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Refusal {
    pub code: RefusalCode,
    pub detail: String,
}

impl RefusalCode {
    pub fn because(self, detail: impl Into<String>) -> Refusal {
        Refusal { code: self, detail: detail.into() }
    }
}
