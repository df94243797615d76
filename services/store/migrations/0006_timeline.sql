ALTER TABLE drafts ADD may_have_arrived boolean NOT NULL DEFAULT false;

CREATE INDEX drafts_by_kind_and_source ON drafts (status, kind, source, id);

-- On the clock that dates events, which the broker's `received_at` is not. Null in older rows.
ALTER TABLE outcomes ADD weighed_at timestamptz;

ALTER TABLE command_results
    -- Both are null in older rows.
    ADD verb       text,
    ADD given_by   text,
    ADD is_refused boolean NOT NULL DEFAULT false;

-- A result begins with its id and `applied`, so the draft that follows them need not be read.
UPDATE command_results SET is_refused = true WHERE left(result, 200) ~ '^\{"id":"[^"]*","applied":false';

CREATE INDEX refusals_by_draft ON command_results (draft) WHERE is_refused;

CREATE INDEX drafts_set_back ON drafts (status) WHERE reason IS NOT NULL AND status IN ('pending', 'approved');
