-- One row. The id tells this store, and its backups, from any other.
CREATE TABLE identity (id TEXT NOT NULL);

-- The first grant never goes away, so every backup of a format 1 store comes to the same id.
INSERT INTO identity SELECT id FROM grants WHERE seq = 1;
INSERT INTO identity SELECT CAST(random() AS TEXT) WHERE NOT EXISTS (SELECT id FROM identity);
