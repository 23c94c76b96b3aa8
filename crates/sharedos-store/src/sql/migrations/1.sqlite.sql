-- An INTEGER key needs no index of its own, which saves each commit a page.
CREATE TABLE events (seq INTEGER PRIMARY KEY, body TEXT NOT NULL, hash TEXT NOT NULL);

CREATE TRIGGER grant_added AFTER INSERT ON grants BEGIN UPDATE state SET revision = random(); END;
CREATE TRIGGER grant_changed AFTER UPDATE ON grants BEGIN UPDATE state SET revision = random(); END;
CREATE TRIGGER grant_removed AFTER DELETE ON grants BEGIN UPDATE state SET revision = random(); END;
