-- The revision follows all else that decides what a caller is shown.
CREATE TRIGGER pins_changed AFTER INSERT OR UPDATE ON pins
    FOR EACH ROW EXECUTE FUNCTION grants_changed();
CREATE TRIGGER choices_changed AFTER INSERT OR UPDATE ON choices
    FOR EACH ROW EXECUTE FUNCTION grants_changed();
CREATE TRIGGER tokens_changed AFTER DELETE ON tokens
    FOR EACH ROW EXECUTE FUNCTION grants_changed();
