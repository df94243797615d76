-- An event that only changes its draft's state repeats nearly all of an earlier one, so it is stored as a patch,
-- with a null `payload`. `base` is the sequence of a whole event of the same draft.
ALTER TABLE events
    ALTER payload DROP NOT NULL,
    ADD base          bigint,
    -- A JSON array of [start, length, text]: so many of the base's bytes from this offset, and then the text.
    ADD patch         text,
    ADD patched_bytes integer;

-- Neither function names `events` outside its quoted body, so that `pg_restore --clean` of an earlier backup can drop it.
CREATE FUNCTION apply_patch(of_key bytea, to_sequence bigint, parts jsonb) RETURNS text LANGUAGE sql STABLE STRICT AS $$
    WITH whole AS MATERIALIZED (
        SELECT convert_to(payload, 'UTF8') AS bytes FROM events WHERE key = of_key AND sequence = to_sequence)
    SELECT string_agg(
        convert_from(substr(bytes, (part -> 0)::integer + 1, (part -> 1)::integer), 'UTF8') || (part ->> 2), '' ORDER BY place)
    FROM whole, jsonb_array_elements(parts) WITH ORDINALITY AS listed (part, place)
$$;

-- The CloudEvent as it was published, however it is stored: SELECT published(events) FROM events.
CREATE FUNCTION published(event anyelement) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT coalesce((event).payload, apply_patch((event).key, (event).base, (event).patch::jsonb))
$$;

-- A relay of format 1 cannot read a patch. It would claim the same rows again and again, and keep others from them.
CREATE TRIGGER format_fence BEFORE UPDATE ON event_outbox
    WHEN (is_fenced_out()) EXECUTE FUNCTION refuse_earlier_format();

-- lz4 costs about what writing fewer bytes saves. Postgres's own method costs far more, so a server that was built
-- without lz4 goes on storing ordinary events as they are. MAIN keeps a compressed event in its row.
DO $$
BEGIN
    ALTER TABLE events ALTER payload SET COMPRESSION lz4, ALTER payload SET STORAGE MAIN, RESET (toast_tuple_target);
EXCEPTION WHEN feature_not_supported THEN
    NULL;
END $$;
