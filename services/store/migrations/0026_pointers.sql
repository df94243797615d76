-- An applied command's result names the event of its draft's key that holds the draft as the command left it.
-- `result` is then the JSON `null`, which the first release takes for a command that is not yet decided.
ALTER TABLE command_results ADD event_sequence bigint;

-- A send without a payload is made again from its approval in the log. A relay of an earlier format must not
-- claim one.
ALTER TABLE message_outbox ALTER payload DROP NOT NULL;

CREATE TRIGGER format_fence BEFORE UPDATE ON message_outbox
    WHEN (is_fenced_out()) EXECUTE FUNCTION refuse_earlier_format();
