//! Brings the pauses back. In doubt a pause stays, since lifting it again costs an admin one command.

use std::collections::HashSet;

use crate::{
    broker::{Broker, Delivery},
    contract::{AdminCommand, AdminMessage, AdminVerb, CommandMessage, Stream, read_object},
    domain::{Pause, json},
    ledger,
    store::{self, Db, pause_copy, pauses},
};

/// Takes the broker's copy, if the database has nothing later, and adds each pause that COMMANDS leaves in force.
/// So a pause counts from when the broker stored its command, and a resume from when it was copied.
pub(super) async fn restore(
    db: &mut Db,
    broker: &Broker,
    warn: impl Fn(String),
) -> anyhow::Result<Vec<Pause>> {
    pauses::lock(db, true).await?;
    let (copy, _) = ledger::pause_copy::stored(broker).await?;
    let ours = pause_copy::read(db).await?;
    let is_unknown = copy.is_none()
        && ours.version == 0
        && broker.existing_stream(Stream::Commands).await?.state.first_seq > 1;
    let latest = copy.filter(|copy| copy.is_ahead_of(&ours)).unwrap_or(ours);

    pause_copy::clear(db).await?;
    replay(db, broker).await?;
    pause_copy::restore(db, &latest).await?;
    if is_unknown {
        warn(
            "The broker has no copy of the pauses, and no longer has every command, so all kinds are paused."
                .into(),
        );
        let now = store::now(db).await?;
        pauses::pause(db, None, "restore", now, now).await?;
    }
    Ok(pauses::all(db).await?)
}

async fn replay(db: &mut Db, broker: &Broker) -> anyhow::Result<()> {
    let mut given: Vec<(AdminVerb, Delivery)> = Vec::new();
    for verb in [AdminVerb::Pause, AdminVerb::Resume] {
        let (subject, mut from) = (broker.names.admin(verb), 1);
        while let Some(delivery) = broker.peek_next(Stream::Commands, &subject, from).await? {
            from = delivery.sequence + 1;
            given.push((verb, delivery));
        }
    }
    given.sort_by_key(|(_, delivery)| delivery.sequence);
    let mut ids = HashSet::new();
    for (verb, Delivery { payload, received_at, is_garbled, .. }) in given {
        let message = json::parse(&payload).ok().and_then(|raw| read_object::<AdminMessage>(raw).ok());
        let Some(message) = message.filter(|message| !is_garbled && CommandMessage::is_id(&message.id))
        else {
            continue;
        };
        let Ok(AdminCommand::SetPaused { kind, is_paused }) = message.to_command(verb) else { continue };
        // The approver applies no repeat, so a resume that is retried must not lift a later pause.
        match (ids.insert(message.id), is_paused) {
            (false, _) => {}
            (true, true) => pauses::pause(db, kind.as_deref(), &message.by, received_at, received_at).await?,
            (true, false) => pauses::resume(db, kind.as_deref(), received_at).await?,
        }
    }
    Ok(())
}
