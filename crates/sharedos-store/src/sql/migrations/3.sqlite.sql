-- The revision follows all else that decides what a caller is shown.
CREATE TRIGGER pin_added AFTER INSERT ON pins BEGIN UPDATE state SET revision = random(); END;
CREATE TRIGGER pin_changed AFTER UPDATE ON pins BEGIN UPDATE state SET revision = random(); END;
CREATE TRIGGER choice_added AFTER INSERT ON choices BEGIN UPDATE state SET revision = random(); END;
CREATE TRIGGER choice_changed AFTER UPDATE ON choices BEGIN UPDATE state SET revision = random(); END;
CREATE TRIGGER token_removed AFTER DELETE ON tokens BEGIN UPDATE state SET revision = random(); END;
