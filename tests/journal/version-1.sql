BEGIN TRANSACTION;
CREATE TABLE alarms (unix_ms INTEGER NOT NULL, source TEXT NOT NULL, message TEXT NOT NULL, ended_unix_ms INTEGER);
INSERT INTO "alarms" VALUES(0,'belt','The belt stands still.',1798794137781);
CREATE TABLE commands (
        piece INTEGER NOT NULL REFERENCES pieces ON DELETE CASCADE, revision INTEGER NOT NULL,
        unix_ms INTEGER NOT NULL, kind TEXT NOT NULL, picker TEXT NOT NULL,
        bin INTEGER, x_mm REAL, y_mm REAL, due_unix_ms INTEGER, count INTEGER, reason TEXT, result TEXT,
        PRIMARY KEY (piece, revision)
    ) WITHOUT ROWID;
INSERT INTO "commands" VALUES(1,0,1,'pick','arm1',1,NULL,NULL,NULL,NULL,NULL,'late');
INSERT INTO "commands" VALUES(1,1,1,'pick','arm2',1,NULL,NULL,NULL,NULL,NULL,'picked');
CREATE TABLE models (unix_ms INTEGER NOT NULL, model TEXT NOT NULL);
INSERT INTO "models" VALUES(0,'a model');
CREATE TABLE pieces (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, unix_ms INTEGER NOT NULL,
        material TEXT NOT NULL, score REAL NOT NULL, belt_mm REAL NOT NULL, y_mm REAL NOT NULL,
        length_mm REAL NOT NULL, width_mm REAL NOT NULL, height_mm REAL, area_mm2 REAL NOT NULL, mass_kg REAL,
        state TEXT, reason TEXT, picker TEXT, value REAL
    );
INSERT INTO "pieces" VALUES(1,'0123456789ab-1',1,'brick',1.0,1.0,1.0,1.0,1.0,NULL,1.0,NULL,'picked',NULL,'arm2',3.0);
CREATE TABLE runs (run_id TEXT NOT NULL UNIQUE, unix_ms INTEGER NOT NULL, after TEXT);
INSERT INTO "runs" VALUES('0123456789ab',0,NULL);
CREATE TABLE sums (
        quarter INTEGER NOT NULL, material TEXT NOT NULL, state TEXT NOT NULL, reason TEXT NOT NULL,
        pieces INTEGER NOT NULL, weighed INTEGER NOT NULL, mass_kg REAL NOT NULL, value REAL NOT NULL,
        PRIMARY KEY (quarter, material, state, reason)
    ) WITHOUT ROWID;
INSERT INTO "sums" VALUES(0,'brick','picked','',1,0,0.0,3.0);
CREATE TABLE switches (unix_ms INTEGER NOT NULL, armed INTEGER NOT NULL, recipe TEXT NOT NULL, by TEXT NOT NULL);
INSERT INTO "switches" VALUES(0,1,'default','the start');
INSERT INTO "switches" VALUES(1798794137781,0,'default','the end');
CREATE INDEX pieces_under_way ON pieces (number) WHERE state IS NULL;
CREATE TRIGGER summing AFTER UPDATE OF state ON pieces WHEN old.state IS NULL BEGIN
        INSERT INTO sums VALUES (
            new.unix_ms / 900000, new.material, new.state, coalesce(new.reason, ''),
            1, new.mass_kg IS NOT NULL, coalesce(new.mass_kg, 0), coalesce(new.value, 0)
        ) ON CONFLICT (quarter, material, state, reason) DO UPDATE SET pieces = pieces + 1,
            weighed = weighed + excluded.weighed, mass_kg = mass_kg + excluded.mass_kg, value = value + excluded.value;
    END;
CREATE INDEX alarms_active ON alarms (source) WHERE ended_unix_ms IS NULL;
COMMIT;
PRAGMA application_id = 1885954923;
PRAGMA user_version = 1;
