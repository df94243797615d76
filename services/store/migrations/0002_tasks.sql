ALTER TABLE drafts
    ADD destination text,
    -- A JSON array of names.
    ADD outgoing    text NOT NULL DEFAULT '[]';

-- Slow outside work, written by the transaction that causes it and worked under a lease.
CREATE TABLE tasks (
    job        text NOT NULL,
    draft      uuid NOT NULL,
    -- Tasks of one lane share a limit on concurrency, and never hold up another lane.
    lane       text NOT NULL,
    -- Null while it waits for something else. While it is claimed, the end of the lease.
    due_at     timestamptz,
    claim      uuid,
    queued_at  timestamptz NOT NULL,
    attempts   integer NOT NULL DEFAULT 0,
    -- An attempt has begun, and is not known to have failed.
    in_flight  boolean NOT NULL DEFAULT false,
    -- Rises when there is more to do, so that a worker can tell whether it has done it all.
    generation bigint NOT NULL DEFAULT 0,
    input      text,
    PRIMARY KEY (job, draft)
);

CREATE INDEX tasks_by_due_time ON tasks (job, lane, due_at) WHERE due_at IS NOT NULL;

CREATE TABLE pauses (
    -- `*` is every kind.
    kind      text PRIMARY KEY,
    paused_by text NOT NULL,
    paused_at timestamptz NOT NULL
);

-- One row for each approval or model call that a budget counts. They are numbered, so the one that
-- must leave the window before there is room is found without counting.
CREATE TABLE spending (
    budget     bytea  NOT NULL,
    number     bigint NOT NULL,
    spent_at   timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (budget, number)
);

CREATE INDEX spending_by_expiry ON spending (expires_at);

CREATE TABLE model_usage (
    day           date   NOT NULL,
    model         text   NOT NULL,
    kind          text   NOT NULL,
    calls         bigint NOT NULL,
    input_tokens  bigint NOT NULL,
    output_tokens bigint NOT NULL,
    PRIMARY KEY (day, model, kind)
);
