//! What stands in the way of a draft's delivery. It is worked out whenever the draft is shown, since
//! it changes with the config and with the key's other drafts.

use super::fixed_request::FixedRequest;
use crate::{
    config::Config,
    contract::DeliveryWarnings,
    domain::{Draft, Status},
    store::{self, Db, send_order},
};

pub async fn of(db: &mut Db, config: &Config, draft: &Draft) -> store::Result<DeliveryWarnings> {
    let mut warnings = DeliveryWarnings::default();
    if let Some(destination) = config.kind(&draft.kind).destination.as_deref().filter(|_| draft.is_pending())
    {
        warnings.undeliverable = FixedRequest::refusal_of(destination, draft).map(|refusal| refusal.detail);
        warnings.earlier_sends = send_order::earlier(db, draft).await?;
    }
    if draft.status == Status::Approved && draft.destination.is_some() {
        warnings.earlier_sends = send_order::earlier(db, draft).await?;
    }
    if matches!(draft.status, Status::Approved | Status::Failed) {
        warnings.overtaken_by = send_order::overtaken_by(db, draft).await?;
    }
    Ok(warnings)
}
