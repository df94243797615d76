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
