ALTER TABLE drafts ADD erased boolean NOT NULL DEFAULT false;

-- How far this database has followed each stream that it writes. What a stream holds past that, and
-- the log lacks, shows that the database has gone back in time.
CREATE TABLE stream_positions (
    stream   text PRIMARY KEY,
    sequence bigint NOT NULL
);

CREATE TABLE recovery_notes (
    name  text PRIMARY KEY,
    value text NOT NULL
);

-- Approved drafts that wait for an admin, because data was lost and they may have left already.
CREATE TABLE held_sends (
    draft   uuid PRIMARY KEY,
    cause   text NOT NULL,
    held_at timestamptz NOT NULL
);

-- Sends that may leave their stream once they are old enough.
CREATE TABLE spent_sends (
    draft    uuid PRIMARY KEY,
    kind     text NOT NULL,
    spent_at timestamptz NOT NULL
);

CREATE INDEX spent_sends_by_age ON spent_sends (spent_at);

INSERT INTO spent_sends SELECT id, kind, updated_at FROM drafts WHERE status IN ('sent', 'cancelled');
