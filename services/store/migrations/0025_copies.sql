-- What is outside the log and has changed since the broker last got a copy of it. A name is the end of the
-- copy's subject.
CREATE TABLE copy_outbox (
    name       text PRIMARY KEY,
    queued_at  timestamptz NOT NULL DEFAULT now(),
    -- Until then, the writer makes the copy itself.
    due_at     timestamptz NOT NULL DEFAULT now() + interval '5 seconds',
    -- Rises with each change, so that one which comes during a copy is not forgotten.
    generation bigint NOT NULL DEFAULT 0
);

CREATE INDEX copy_outbox_by_due_time ON copy_outbox (due_at);

CREATE FUNCTION queue_copy(changed text) RETURNS void LANGUAGE sql BEGIN ATOMIC
    INSERT INTO copy_outbox (name) VALUES (changed)
    ON CONFLICT (name) DO UPDATE SET generation = copy_outbox.generation + 1;
END;

-- Triggers miss no writer, whether it prunes, erases or is of an earlier release.
CREATE FUNCTION queue_copy_of_card() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (OLD.posted_as, OLD.rendering, OLD.reminded_for) IS DISTINCT FROM (NEW.posted_as, NEW.rendering, NEW.reminded_for) THEN
        PERFORM queue_copy('cards.' || coalesce(NEW.draft, OLD.draft));
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION queue_copy_of_file() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF coalesce(NEW.sha256, OLD.sha256) IS NOT NULL THEN
        PERFORM queue_copy('files.' || encode(coalesce(NEW.sha256, OLD.sha256), 'hex'));
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER copied AFTER INSERT OR UPDATE OR DELETE ON cards FOR EACH ROW EXECUTE FUNCTION queue_copy_of_card();
CREATE TRIGGER copied AFTER INSERT OR UPDATE OR DELETE ON files FOR EACH ROW EXECUTE FUNCTION queue_copy_of_file();

-- One row, which counts the changes of `pauses`. A copy with a higher count shows that this database has
-- gone back in time.
CREATE TABLE pause_version (
    id      boolean PRIMARY KEY DEFAULT true CHECK (id),
    version bigint NOT NULL
);

INSERT INTO pause_version (version) VALUES (0);

CREATE FUNCTION raise_pause_version() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE pause_version SET version = version + 1;
    RETURN NULL;
END $$;

CREATE TRIGGER versioned AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON pauses EXECUTE FUNCTION raise_pause_version();

-- Messages and commands that the database can neither work nor set aside. The broker keeps them.
CREATE TABLE stuck_messages (
    -- A hash of the subject and the payload, since each move gives it a new sequence.
    id       bytea PRIMARY KEY,
    subject  text NOT NULL,
    reason   text NOT NULL,
    since    timestamptz NOT NULL DEFAULT now(),
    tried_at timestamptz NOT NULL DEFAULT now()
);
