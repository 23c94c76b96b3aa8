-- Times are microseconds since 1970. Each `body` is JSON.

-- One row. `revision` takes a new random value whenever `grants` changes. The audit chain runs
-- from after `base` to `head`.
CREATE TABLE state (
    revision BIGINT NOT NULL,
    base BIGINT NOT NULL,
    base_hash TEXT NOT NULL,
    head BIGINT NOT NULL,
    head_hash TEXT NOT NULL
);
INSERT INTO state VALUES (
    0,
    0, '0000000000000000000000000000000000000000000000000000000000000000',
    0, '0000000000000000000000000000000000000000000000000000000000000000'
);

-- No row is ever deleted, so no id is used twice.
CREATE TABLE grants (
    seq BIGINT PRIMARY KEY,
    namespace TEXT NOT NULL,
    id TEXT NOT NULL,
    subject TEXT NOT NULL,
    issuer TEXT NOT NULL,
    ends_at BIGINT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (namespace, id)
);
CREATE INDEX grants_held ON grants (namespace, subject, issuer, ends_at);

CREATE TABLE uses (
    namespace TEXT NOT NULL,
    grant_id TEXT NOT NULL,
    used BIGINT NOT NULL,
    PRIMARY KEY (namespace, grant_id)
);

-- `resolved_at` is 0 while a request is pending. `ask` is a hash of what it asks.
CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    namespace TEXT NOT NULL,
    actor TEXT NOT NULL,
    ask TEXT NOT NULL,
    resolved_at BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX requests_pending ON requests (resolved_at, namespace, actor);

CREATE TABLE choices (
    namespace TEXT NOT NULL,
    owner TEXT NOT NULL,
    tools TEXT NOT NULL,
    enabled BIGINT NOT NULL,
    PRIMARY KEY (namespace, owner, tools)
);

CREATE TABLE replays (
    namespace TEXT NOT NULL,
    key TEXT NOT NULL,
    holder TEXT NOT NULL,
    settled BIGINT NOT NULL,
    keep_until BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (namespace, key)
);
CREATE INDEX replays_ending ON replays (keep_until);

CREATE TABLE messages (
    namespace TEXT NOT NULL,
    receiver TEXT NOT NULL,
    seq BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (namespace, receiver, seq)
);

CREATE TABLE pins (
    namespace TEXT NOT NULL,
    server TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (namespace, server)
);

CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    namespace TEXT NOT NULL,
    id TEXT NOT NULL,
    ends_at BIGINT NOT NULL,
    body TEXT NOT NULL
);
