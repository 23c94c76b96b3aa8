-- What each bounded grant has spent, with the times that its window needs.
CREATE TABLE spending (
    namespace TEXT NOT NULL,
    grant_id TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (namespace, grant_id)
);
INSERT INTO spending
SELECT namespace, grant_id,
    '{"payments":[["0000-01-01T00:00:00Z",{"uses":' || CAST(used AS TEXT) || ',"amount":"0"}]]}'
FROM uses;
DROP TABLE uses;

-- How a request stands. Those that are pending already were filed with no end, and are given none.
ALTER TABLE requests ADD COLUMN status TEXT NOT NULL DEFAULT 'pending';
ALTER TABLE requests ADD COLUMN listed BIGINT NOT NULL DEFAULT 1;
ALTER TABLE requests ADD COLUMN holds_until BIGINT NOT NULL DEFAULT 253402207200000000;
ALTER TABLE requests ADD COLUMN answer TEXT NOT NULL DEFAULT 'null';
ALTER TABLE requests ADD COLUMN argument_bytes BIGINT NOT NULL DEFAULT 0;
-- Last, so that SQLite reads the other columns without it.
ALTER TABLE requests ADD COLUMN arguments TEXT NOT NULL DEFAULT '';
UPDATE requests SET status = 'unknown', holds_until = resolved_at WHERE resolved_at > 0;
CREATE INDEX requests_topic ON requests (namespace, actor, ask);

-- A session's labels. `body` says what raised each.
CREATE TABLE labels (
    namespace TEXT NOT NULL,
    actor TEXT NOT NULL,
    session TEXT NOT NULL,
    label TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (namespace, actor, session, label)
);

-- An index of the events that follow the number `start`. Any row can be made again from them.
CREATE TABLE summaries (start BIGINT PRIMARY KEY, contents TEXT NOT NULL, counts TEXT NOT NULL);

-- `sent_so_far` adds up the sizes of a sender's messages, so two rows tell what it has sent between
-- them. A message from before this format has no sender or date, and is never pruned.
ALTER TABLE messages ADD COLUMN sender TEXT NOT NULL DEFAULT '';
ALTER TABLE messages ADD COLUMN sent_at BIGINT NOT NULL DEFAULT 253402207200000000;
ALTER TABLE messages ADD COLUMN sent_so_far BIGINT NOT NULL DEFAULT 0;
CREATE INDEX messages_sent ON messages (namespace, sender, sent_at, sent_so_far);
