use super::{Digest, FieldError, KeyName, Proposal, Time};

/// One part of a message, as its source's mapping read it. Each gets an outcome.
#[derive(Debug)]
pub enum Item {
    Proposal(Box<Proposal>),
    /// With the entity and the whole key, if they could be read, so that the failure can be found by them.
    Invalid {
        error: FieldError,
        entity: Option<String>,
        name: Option<KeyName>,
    },
    Ignored(String),
}

impl Item {
    /// Applies early the one check on a version that needs no mark.
    pub fn unless_in_future(self, now: Time) -> Self {
        match self.proposal().map(|proposal| (proposal.version.against(None, now), &proposal.name)) {
            Some((Err(reason), name)) => Self::Invalid {
                error: FieldError::new("version", reason),
                entity: Some(name.entity.clone()),
                name: Some(name.clone()),
            },
            _ => self,
        }
    }

    pub fn proposal(&self) -> Option<&Proposal> {
        match self {
            Self::Proposal(proposal) => Some(proposal),
            _ => None,
        }
    }

    pub fn name(&self) -> Option<&KeyName> {
        match self {
            Self::Proposal(proposal) => Some(&proposal.name),
            Self::Invalid { name, .. } => name.as_ref(),
            Self::Ignored(_) => None,
        }
    }

    pub fn key(&self) -> Option<Digest> {
        self.proposal().map(|proposal| proposal.key).or_else(|| self.name().map(KeyName::digest))
    }

    pub fn entity(&self) -> Option<&str> {
        match self {
            Self::Invalid { entity, .. } => entity.as_deref(),
            _ => self.name().map(|name| name.entity.as_str()),
        }
    }
}

impl From<FieldError> for Item {
    fn from(error: FieldError) -> Self {
        Self::Invalid { error, entity: None, name: None }
    }
}
