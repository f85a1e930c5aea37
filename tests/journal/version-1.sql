BEGIN TRANSACTION;
CREATE TABLE alarms (unix_ms INTEGER NOT NULL, source TEXT NOT NULL, message TEXT NOT NULL, ended_unix_ms INTEGER);
INSERT INTO "alarms" VALUES(0,'belt','The belt stands still.',1798791073778);
CREATE TABLE commands (
        piece INTEGER NOT NULL REFERENCES pieces ON DELETE CASCADE, revision INTEGER NOT NULL,
        unix_ms INTEGER NOT NULL, kind TEXT NOT NULL, picker TEXT NOT NULL,
        bin INTEGER, x_mm REAL, y_mm REAL, due_unix_ms INTEGER, count INTEGER, reason TEXT, result TEXT,
        PRIMARY KEY (piece, revision)
    ) WITHOUT ROWID;
INSERT INTO "commands" VALUES(1,0,1,'pick','arm1',1,NULL,NULL,NULL,NULL,NULL,'late');
INSERT INTO "commands" VALUES(1,1,1,'pick','arm2',1,NULL,NULL,NULL,NULL,NULL,'picked');
CREATE TABLE pieces (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, unix_ms INTEGER NOT NULL,
        material TEXT NOT NULL, score REAL NOT NULL, belt_mm REAL NOT NULL, y_mm REAL NOT NULL,
        length_mm REAL NOT NULL, width_mm REAL NOT NULL, height_mm REAL, area_mm2 REAL NOT NULL, mass_kg REAL,
        state TEXT, reason TEXT, picker TEXT, value REAL
    );
INSERT INTO "pieces" VALUES(1,'0123456789ab-1',1,'brick',1.0,1.0,1.0,1.0,1.0,NULL,1.0,NULL,'picked',NULL,'arm2',3.0);
CREATE TABLE runs (run_id TEXT NOT NULL UNIQUE, unix_ms INTEGER NOT NULL, after TEXT, model TEXT NOT NULL);
INSERT INTO "runs" VALUES('0123456789ab',0,NULL,'a model');
CREATE TABLE switches (unix_ms INTEGER NOT NULL, armed INTEGER NOT NULL, recipe TEXT NOT NULL, by TEXT NOT NULL);
INSERT INTO "switches" VALUES(0,1,'default','the start');
INSERT INTO "switches" VALUES(1798791073778,0,'default','the end');
CREATE INDEX pieces_under_way ON pieces (number) WHERE state IS NULL;
CREATE INDEX alarms_active ON alarms (source) WHERE ended_unix_ms IS NULL;
COMMIT;
PRAGMA application_id = 1885954923;
PRAGMA user_version = 1;
