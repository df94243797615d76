-- What has been said about a draft in a chat tool.
CREATE TABLE cards (
    draft        uuid PRIMARY KEY,
    -- With `posted_as`, where the card is. Both are null until it is posted.
    channel      text,
    posted_as    text,
    -- A hash of what the card shows.
    rendering    bytea,
    -- The expiry that a reminder was given for.
    reminded_for timestamptz,
    error        text,
    failed_at    timestamptz
);

CREATE INDEX cards_that_failed ON cards (failed_at) WHERE failed_at IS NOT NULL;

CREATE TABLE sessions (
    -- A hash of the cookie's or the link's secret.
    id         bytea PRIMARY KEY,
    -- A link works once, and is exchanged for a session.
    is_link    boolean NOT NULL,
    user_name  text NOT NULL,
    -- Ties it to the token that it was opened with, so that changing the token ends it.
    proof      bytea NOT NULL,
    expires_at timestamptz NOT NULL
);

CREATE INDEX command_results_by_draft ON command_results (draft) WHERE draft IS NOT NULL;
