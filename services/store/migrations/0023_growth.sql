-- A revision moves `expires_at`, so this index made it write to all of them. Lists by expiry use `sweep_at`.
DROP INDEX drafts_by_expiry;

-- When it expired or was withdrawn. An index on the columns that this repeats would slow each revision.
ALTER TABLE drafts ADD lapsed_at timestamptz;

UPDATE drafts SET lapsed_at = CASE status WHEN 'expired' THEN expires_at ELSE updated_at END
WHERE status IN ('expired', 'withdrawn');

CREATE INDEX drafts_by_lapse_time ON drafts (lapsed_at) WHERE lapsed_at IS NOT NULL;

-- People type the end of an id, since its start is a time. Equal entries are stored once, so this stays small.
CREATE INDEX drafts_by_end_of_id ON drafts (substr(uuid_send(id), 15));

-- The kinds of a source's drafts. Naming them lets `drafts_by_kind_and_source` serve a filter on the source alone.
-- It skips from one group to the next in that index. Its body is quoted, because `pg_restore --clean` of an earlier
-- backup could not drop a table that a function depends on.
CREATE FUNCTION kinds_from(wanted text) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        WITH RECURSIVE found AS (
            (SELECT status, kind, source FROM drafts ORDER BY status, kind, source LIMIT 1)
            UNION ALL SELECT next.* FROM found, LATERAL (
                SELECT status, kind, source FROM drafts WHERE (status, kind, source) > (found.status, found.kind, found.source)
                ORDER BY status, kind, source LIMIT 1) next)
        SELECT DISTINCT kind FROM found WHERE source = wanted)
$$;
