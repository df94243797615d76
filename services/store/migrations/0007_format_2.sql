-- The format fence. A binary of an earlier format drops the fields that it does not know, so it must
-- not write the log or work a task. Every such writer locks `keys` or changes `tasks` first. It takes
-- P0001 for a passing fault, so it waits and acknowledges nothing. A later format replaces this function.
CREATE FUNCTION stored_format() RETURNS integer LANGUAGE sql STABLE RETURN 2;

CREATE FUNCTION is_fenced_out() RETURNS boolean LANGUAGE sql STABLE
    RETURN coalesce(nullif(current_setting('draftgate.format', true), ''), '1')::integer < stored_format();

CREATE FUNCTION refuse_earlier_format() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'this database has format %, which this process does not know; upgrade it', stored_format()
        USING HINT = 'To change rows by hand, first SET draftgate.format to that number.';
END $$;

CREATE TRIGGER format_fence BEFORE INSERT OR UPDATE OR DELETE ON keys
    WHEN (is_fenced_out()) EXECUTE FUNCTION refuse_earlier_format();
CREATE TRIGGER format_fence BEFORE INSERT OR UPDATE OR DELETE ON events
    WHEN (is_fenced_out()) EXECUTE FUNCTION refuse_earlier_format();
CREATE TRIGGER format_fence BEFORE INSERT OR UPDATE OR DELETE ON tasks
    WHEN (is_fenced_out()) EXECUTE FUNCTION refuse_earlier_format();

-- One row, which names the approver that leads.
CREATE TABLE approver_lease (
    id         boolean PRIMARY KEY DEFAULT true CHECK (id),
    holder     uuid,
    expires_at timestamptz NOT NULL
);

INSERT INTO approver_lease (expires_at) VALUES ('-infinity');

-- The broker's time of the last command that asked for the pause. A pause overtakes the commands that
-- wait before it, so a `resume` among those must not lift it.
ALTER TABLE pauses ADD given_nanos bigint NOT NULL DEFAULT 0;
