CREATE TRIGGER grant_added AFTER INSERT ON grants BEGIN UPDATE state SET revision = random(); END;
CREATE TRIGGER grant_changed AFTER UPDATE ON grants BEGIN UPDATE state SET revision = random(); END;
CREATE TRIGGER grant_removed AFTER DELETE ON grants BEGIN UPDATE state SET revision = random(); END;
