-- The log. `keys` and `drafts` are a fold of it.
CREATE TABLE events (
    key      bytea  NOT NULL,
    sequence bigint NOT NULL,
    draft    uuid,
    kind     text   NOT NULL,
    type     text   NOT NULL,
    at       timestamptz NOT NULL,
    -- The CloudEvent as published. Not jsonb, which would rewrite numbers.
    payload  text   NOT NULL,
    PRIMARY KEY (key, sequence)
-- Compressing ordinary events would cost more than writing them.
) WITH (toast_tuple_target = 8160);

-- Every writer locks its rows here first. A null state is a key with no event yet.
CREATE TABLE keys (
    key          bytea PRIMARY KEY,
    latest_draft uuid,
    state        text
) WITH (fillfactor = 70);

CREATE TABLE drafts (
    id             uuid PRIMARY KEY,
    key            bytea   NOT NULL,
    revision       integer NOT NULL,
    ties           integer NOT NULL,
    created_at     timestamptz NOT NULL,
    updated_at     timestamptz NOT NULL,
    expires_at     timestamptz NOT NULL,
    -- When the sweep next looks. It is indexed in place of expires_at, which moves with every
    -- revision, so that a revision touches no index.
    sweep_at       timestamptz NOT NULL,
    decided_at     timestamptz,
    edited         boolean NOT NULL,
    written        boolean NOT NULL,
    status         text    NOT NULL,
    source         text    NOT NULL,
    scope          text    NOT NULL,
    entity         text    NOT NULL,
    kind           text    NOT NULL,
    version        text    NOT NULL,
    proposed_all   bytea   NOT NULL,
    proposed_words bytea   NOT NULL,
    decided_by     text,
    reason         text,
    recipient      text,
    subject        text,
    body           text,
    context        text    NOT NULL,
    CONSTRAINT decided_by_someone CHECK (
        (status IN ('pending', 'expired', 'withdrawn')) = (decided_by IS NULL AND decided_at IS NULL)),
    CONSTRAINT approved_with_a_body CHECK (
        status IN ('pending', 'expired', 'withdrawn', 'rejected') OR body IS NOT NULL)
) WITH (fillfactor = 70, toast_tuple_target = 4000);

CREATE UNIQUE INDEX one_pending_draft_per_key ON drafts (key) WHERE status = 'pending';
CREATE INDEX drafts_to_sweep ON drafts (sweep_at) WHERE status = 'pending';
CREATE INDEX drafts_by_key ON drafts (key);
CREATE INDEX drafts_by_status ON drafts (status, id);
CREATE INDEX drafts_by_entity ON drafts (entity);

-- The lasting defence against repeats.
CREATE TABLE seen_events (
    identity bytea PRIMARY KEY,
    seen_at  timestamptz NOT NULL
);

CREATE INDEX seen_events_by_age ON seen_events (seen_at);

CREATE TABLE outcomes (
    receipt         bytea   NOT NULL,
    place           integer NOT NULL,
    revision        integer,
    received_at     timestamptz NOT NULL,
    -- Of the delivery that had this outcome. It orders hand-ins, and is never an identity.
    stream_sequence bigint  NOT NULL,
    draft           uuid,
    source          text    NOT NULL,
    outcome         text    NOT NULL,
    reason          text,
    key             bytea,
    entity          text,
    kind            text,
    version         text,
    PRIMARY KEY (receipt, place)
);

CREATE INDEX outcomes_by_age ON outcomes (received_at);
CREATE INDEX outcomes_by_entity ON outcomes (entity) WHERE entity IS NOT NULL;
CREATE INDEX outcomes_to_replay ON outcomes (received_at) WHERE outcome IN ('invalid', 'ignored');

-- Messages with an invalid item, whole.
CREATE TABLE kept_messages (
    receipt        bytea PRIMARY KEY,
    source         text   NOT NULL,
    meta           bytea,
    payload        bytea  NOT NULL,
    -- A timestamp would round the broker's time, which some sources use as their version.
    received_nanos bigint NOT NULL
);

CREATE TABLE command_results (
    id         text PRIMARY KEY,
    request    bytea NOT NULL,
    draft      uuid,
    result     text  NOT NULL,
    decided_at timestamptz NOT NULL
);

CREATE INDEX command_results_by_age ON command_results (decided_at);

-- One row for the events of each transaction, until the broker has them.
CREATE TABLE event_outbox (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    queued_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    due_at    timestamptz NOT NULL,
    keys      bytea[]  NOT NULL,
    sequences bigint[] NOT NULL
);

ALTER TABLE event_outbox ALTER keys SET STORAGE EXTERNAL, ALTER sequences SET STORAGE EXTERNAL;

-- Sends and our own commands, apart from events so that they never wait behind them.
CREATE TABLE message_outbox (
    id        uuid PRIMARY KEY,
    queued_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    due_at    timestamptz NOT NULL,
    is_send   boolean NOT NULL,
    subject   text  NOT NULL,
    payload   bytea NOT NULL
);

CREATE INDEX message_outbox_by_due_time ON message_outbox (due_at);
