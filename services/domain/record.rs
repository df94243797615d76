use uuid::Uuid;

use super::{
    Actor, Digest, Draft, Event, EventData, EventType, KeyState, Person, Run, Status, Time, Usage, Verb, Via,
};

/// One key with the drafts that a decision may touch, and the events recorded since it was loaded.
#[derive(Debug, Clone)]
pub struct KeyRecord {
    pub state: KeyState,
    pub drafts: Vec<Draft>,
    /// The drafts with a delivery attempt under way, for a cancellation or withdrawal to know of.
    pub under_way: Vec<Uuid>,
    /// The last snapshot that listed the key. It is not in the log.
    pub last_run: Option<Run>,
    events: Vec<Event>,
}

/// Why an event happened.
#[derive(Default, Clone, Copy)]
pub(super) struct Cause<'a> {
    pub by: Option<&'a str>,
    pub via: Option<Via>,
    pub person: Option<Digest>,
    pub reason: Option<&'a str>,
    pub receipt: Option<Digest>,
    pub usage: Option<Usage>,
    pub may_have_arrived: bool,
}

impl<'a> Cause<'a> {
    /// The cause is a command. `name` is the actor as text, and an admin's command has no verb.
    pub fn given_by(actor: &Actor, name: &'a str, verb: Option<Verb>) -> Self {
        let person = actor.person().map(|person| person.id).filter(|id| *id != Person::id_of_user(name));
        Self { by: Some(name), via: actor.via(verb), person, ..Self::default() }
    }
}

impl KeyRecord {
    pub fn new(state: KeyState) -> Self {
        Self { state, drafts: Vec::new(), under_way: Vec::new(), last_run: None, events: Vec::new() }
    }

    pub fn draft(&self, id: Uuid) -> Option<&Draft> {
        // From the end, where the latest is.
        self.drafts.iter().rfind(|draft| draft.id == id)
    }

    pub fn pending_mut(&mut self, id: Uuid) -> Option<&mut Draft> {
        self.drafts.iter_mut().rfind(|draft| draft.id == id).filter(|draft| draft.is_pending())
    }

    pub fn latest(&self) -> Option<&Draft> {
        self.draft(self.state.latest_draft?)
    }

    /// Only a key's latest draft can be pending.
    pub fn pending(&self) -> Option<&Draft> {
        self.latest().filter(|draft| draft.is_pending())
    }

    /// Applies one event of the log.
    pub fn fold(&mut self, event: EventData) {
        self.state = event.key;
        let Some(draft) = event.draft else { return };
        match self.drafts.iter_mut().rfind(|held| held.id == draft.id) {
            Some(held) => *held = draft,
            None => self.add_draft(draft),
        }
    }

    pub fn add_draft(&mut self, draft: Draft) {
        make_room(&mut self.drafts);
        self.drafts.push(draft);
    }

    pub fn last_event(&self) -> Option<&Event> {
        self.events.last()
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    pub fn expire_if_due(&mut self, now: Time) {
        if let Some(draft) = self.pending().filter(|draft| draft.is_overdue(now)) {
            let expired = Draft { status: Status::Expired, reason: None, ..draft.clone() };
            self.record(EventType::Expired, Some(expired), Cause::default(), now);
        }
    }

    /// Records the key's present state and the changed draft as the next event.
    pub(super) fn record(
        &mut self,
        event_type: EventType,
        draft: Option<Draft>,
        cause: Cause<'_>,
        now: Time,
    ) -> &mut EventData {
        let data = EventData {
            key: KeyState { sequence: self.state.sequence + 1, ..self.state.clone() },
            draft: draft.map(|draft| Draft { updated_at: now, ..draft }),
            by: cause.by.map(str::to_owned),
            via: cause.via,
            person: cause.person,
            reason: cause.reason.map(str::to_owned),
            receipt: cause.receipt,
            tie: None,
            replaced: None,
            usage: cause.usage,
            may_have_arrived: cause.may_have_arrived,
            pruned: Vec::new(),
        };
        self.fold(data.clone());
        let index = self.events.len();
        make_room(&mut self.events);
        self.events.push(Event { event_type, time: now, data });
        &mut self.events[index].data
    }
}

/// Most keys get one draft and one event, which are large. A first push would make room for four.
fn make_room<T>(items: &mut Vec<T>) {
    if items.is_empty() {
        items.reserve_exact(1);
    }
}
