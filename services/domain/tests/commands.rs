use super::{RefusalCode::*, *};

#[test]
fn refusals_come_in_the_documented_order() {
    let mut world = World::with(Policy { writer: Writer::External, ..Policy::default() });
    world.hand_in(&unwritten(1, "{}"));
    assert_eq!(world.command(approve()), Err(NotWritten));
    assert_eq!(world.command_at(7, approve()), Err(StaleRevision));
    world.pass_hours(48);
    assert_eq!(world.command_at(7, approve()), Err(Expired));
    assert_eq!(world.command_at(7, with_body(Verb::Approve, "\0")), Err(Invalid));
    world.command(plain(Verb::Reopen)).unwrap();
    world.command(plain(Verb::Reject)).unwrap();
    assert_eq!(world.command_at(7, approve()), Err(NotPending));
}

#[test]
fn approving_with_changes_records_the_edit_first() {
    let mut world = World::new();
    world.propose(1, "a");
    world.command(with_body(Verb::Approve, "b")).unwrap();
    assert_eq!((world.draft().revision, world.body()), (2, "b"));
    assert_eq!(world.event_types(), [EventType::Created, EventType::Edited, EventType::Approved]);
}

#[test]
fn an_edit_that_changes_nothing_keeps_the_revision() {
    let mut world = World::new();
    world.propose(1, "a");
    world.command(with_body(Verb::Edit, "a")).unwrap();
    assert_eq!((world.draft().revision, world.draft().edited), (1, false));
}

#[test]
fn write_fills_only_a_null_body() {
    let mut world = World::with(Policy { writer: Writer::External, ..Policy::default() });
    world.hand_in(&unwritten(1, "{}"));
    assert_eq!(world.command(write(&"x".repeat(limits::DRAFT_BYTES))), Err(Invalid));
    world.command(write("a")).unwrap();
    assert_eq!(world.command_at(1, write("b")), Err(StaleRevision));
    assert_eq!(world.command_at(2, write("b")), Err(AlreadyWritten));
}

#[test]
fn an_expired_draft_stays_closed_once_its_source_has_moved_on() {
    let mut world = World::new();
    world.propose(1, "a");
    assert_eq!(world.command(plain(Verb::Reopen)), Err(NotExpired));
    world.pass_hours(48);
    world.withdraw(1, Withdraw::Yes);
    assert_eq!(world.command(plain(Verb::Reopen)), Err(Superseded));
}

#[test]
fn a_withdrawal_cancels_only_what_our_sender_has_yet_to_deliver() {
    let mut world = World::with(Policy { destination: Some(Transport::Webhook), ..Policy::default() });
    for (version, verb) in [(1, Verb::Sent), (2, Verb::Failed), (3, Verb::Attempted)] {
        world.propose(version, &version.to_string());
        world.command(approve()).unwrap();
        world.command(plain(verb)).unwrap();
    }
    world.policy.destination = None;
    world.propose(4, "own consumer");
    world.command(approve()).unwrap();
    assert_eq!(world.command(plain(Verb::Cancel)), Err(NoDestination));
    world.withdraw(5, Withdraw::Yes);
    let statuses: Vec<Status> = world.record.drafts.iter().map(|draft| draft.status).collect();
    assert_eq!(statuses, [Status::Sent, Status::Cancelled, Status::Cancelled, Status::Approved]);
}
