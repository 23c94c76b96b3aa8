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
