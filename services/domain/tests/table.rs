use super::{Outcome::*, *};

#[test]
fn a_newer_version_revises_and_restarts_the_expiry() {
    let mut world = World::new();
    assert_eq!(world.propose(1, "a"), Created);
    world.pass_hours(40);
    assert_eq!(world.propose(2, "b"), Revised);
    assert_eq!((world.draft().revision, world.body()), (2, "b"));
    assert_eq!(world.draft().expires_at, world.now + TimeDelta::hours(48));
}

#[test]
fn an_older_version_is_stale_even_after_the_draft_closed() {
    let mut world = World::new();
    world.propose(5, "new");
    assert_eq!(world.propose(4, "old"), Stale);
    world.command(approve()).unwrap();
    assert_eq!(world.propose(4, "old"), Stale);
}

#[test]
fn the_same_content_moves_the_mark_and_keeps_an_edit() {
    let mut world = World::new();
    world.propose(1, "a");
    world.command(with_body(Verb::Edit, "edited")).unwrap();
    assert_eq!(world.propose(3, "a"), Unchanged);
    assert_eq!(world.body(), "edited");
    assert_eq!(world.propose(2, "b"), Stale);
    assert_eq!(world.propose(4, "b"), Revised);
    assert_eq!((world.body(), world.draft().edited), ("b", false));
    use EventType as Type;
    assert_eq!(world.event_types(), [Type::Created, Type::Edited, Type::Marked, Type::Revised]);
}

#[test]
fn a_tie_is_counted_once_and_opens_nothing() {
    let mut world = World::new();
    world.propose(1, "a");
    assert_eq!(
        [world.propose(1, "b"), world.propose(1, "b"), world.propose(1, "a")],
        [Tied, Unchanged, Unchanged]
    );
    world.command(approve()).unwrap();
    assert_eq!(world.propose(1, "c"), Tied);
    assert_eq!((world.draft().ties, world.draft().status, world.body()), (2, Status::Approved, "a"));
}

#[test]
fn on_tie_revise_takes_new_content_but_does_not_flip_back() {
    let mut world = World::with(Policy { on_tie: Some(OnTie::Revise), ..Policy::default() });
    world.propose(1, "a");
    assert_eq!([world.propose(1, "b"), world.propose(1, "a")], [Revised, Unchanged]);
    assert_eq!(world.body(), "b");
    world.policy.on_match = OnMatch::Skip;
    assert_eq!(world.propose(1, "c"), Tied);
}

#[test]
fn the_contents_kept_at_a_mark_are_bounded() {
    let mut world = World::new();
    (0..200).for_each(|index| _ = world.propose(1, &index.to_string()));
    assert_eq!(world.record.state.seen_at_mark.len(), limits::CONTENTS_AT_MARK);
    assert_eq!(world.propose(1, "0"), Unchanged);
}

#[test]
fn rank_orders_equal_versions() {
    let ranked = |rank, body| {
        let mut proposal = proposal(1, body);
        proposal.version.rank = rank;
        proposal
    };
    let mut world = World::new();
    let outcomes = [ranked(1, "a"), ranked(0, "b"), ranked(2, "c")].map(|item| world.hand_in(&item));
    assert_eq!(outcomes, [Created, Stale, Revised]);
}

#[test]
fn a_withdrawal_wins_a_tie_in_either_order() {
    let mut world = World::new();
    world.propose(1, "a");
    assert_eq!(world.withdraw(1, Withdraw::Yes), Withdrawn);
    assert_eq!(world.draft().status, Status::Withdrawn);

    let mut world = World::new();
    assert_eq!(world.withdraw(1, Withdraw::Yes), Withdrawn);
    assert_eq!(world.propose(1, "a"), Tied);
    assert!(world.record.latest().is_none());
    assert_eq!(world.propose(2, "a"), Created);
    assert_eq!(world.withdraw(1, Withdraw::Yes), Stale);
}

#[test]
fn a_final_withdrawal_counts_even_when_late() {
    let mut world = World::new();
    world.propose(5, "a");
    assert_eq!(world.withdraw(2, Withdraw::Final), Withdrawn);
    assert_eq!(world.record.state.mark.as_ref().unwrap().text, "5");
    assert_eq!(world.propose(9, "b"), Skipped);
}

#[test]
fn skip_holds_while_a_draft_is_pending_or_decided_but_not_expired() {
    let mut world = World::with(Policy { on_match: OnMatch::Skip, ..Policy::default() });
    world.propose(1, "a");
    assert_eq!(world.propose(2, "b"), Skipped);
    world.pass_hours(48);
    assert_eq!(world.propose(3, "c"), Created);
    world.command(plain(Verb::Reject)).unwrap();
    assert_eq!(world.propose(4, "d"), Skipped);
}

#[test]
fn update_fields_leaves_the_other_fields_alone() {
    let mut world = World::with(Policy { update_fields: vec![Field::Context], ..Policy::default() });
    world.propose(1, "a");
    let mut next = unwritten(2, r#"{"total": 1.50}"#);
    next.content.body = Some("b".into());
    assert_eq!(world.hand_in(&next), Revised);
    assert_eq!((world.body(), world.draft().context.as_str()), ("a", r#"{"total":1.50}"#));
}

#[test]
fn a_partial_update_that_would_overfill_the_draft_changes_nothing() {
    let mut world = World::with(Policy { update_fields: vec![Field::Context], ..Policy::default() });
    let half = "x".repeat(150_000);
    world.propose(1, &half);
    let before = world.record.state.clone();
    assert_eq!(world.hand_in(&unwritten(2, &format!(r#"{{"a": "{half}"}}"#))), Invalid);
    assert_eq!(world.record.state, before);
}

#[test]
fn a_cooldown_skips_and_then_lets_the_same_words_out_again() {
    let mut world = World::with(Policy { cooldown: Some(TimeDelta::hours(24)), ..Policy::default() });
    world.propose(1, "pay");
    world.command(approve()).unwrap();
    world.pass_hours(23);
    assert_eq!(world.propose(2, "pay now"), Skipped);
    world.pass_hours(1);
    assert_eq!(world.propose(3, "pay"), Created);
}

#[test]
fn decided_words_do_not_come_back_with_another_context() {
    let mut world = World::new();
    world.propose(1, "a");
    world.command(approve()).unwrap();
    let mut again = unwritten(2, r#"{"seen": 2}"#);
    again.content.body = Some("a".into());
    assert_eq!(world.hand_in(&again), Unchanged);
    assert_eq!(world.propose(3, "b"), Created);
}

#[test]
fn with_an_external_writer_a_higher_version_is_always_news() {
    let policy =
        Policy { writer: Writer::External, update_fields: vec![Field::Context], ..Policy::default() };
    let mut world = World::with(policy);
    world.hand_in(&unwritten(1, "{}"));
    world.command(write("text")).unwrap();
    assert_eq!(world.hand_in(&unwritten(1, "{}")), Unchanged);
    assert_eq!(world.hand_in(&unwritten(2, "{}")), Revised);
    assert_eq!(world.draft().body, None);
    world.command(write("text")).unwrap();
    world.command(approve()).unwrap();
    assert_eq!(world.hand_in(&unwritten(3, "{}")), Created);
}

#[test]
fn an_overdue_draft_expires_before_the_proposal_is_weighed() {
    let mut world = World::new();
    world.propose(1, "a");
    world.pass_hours(48);
    assert_eq!(world.propose(2, "a"), Created);
    assert_eq!(world.event_types(), [EventType::Created, EventType::Expired, EventType::Created]);
}
