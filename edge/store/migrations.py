"""The schema, as the numbered steps that build it. A released step never changes. See docs/formats.md."""

import sqlite3

from pyraface.edge.names import name_key
from pyraface.edge.store import retention
from pyraface.edge.store.checks import name_crc

APPLICATION = 0x50795246  # "PyRF"
VISIT_LOG = 0x5079524C  # "PyRL": the visit log of 0.1.0, a file with one table

STEPS = {
    1: (
        """CREATE TABLE people (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
           crc INTEGER NOT NULL, revision INTEGER NOT NULL)""",
        """CREATE TABLE samples (id INTEGER PRIMARY KEY AUTOINCREMENT,
           person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE, impostor INTEGER NOT NULL,
           digest BLOB NOT NULL, crop BLOB NOT NULL, UNIQUE (person, impostor, digest))""",
        """CREATE TABLE vectors (sample INTEGER NOT NULL REFERENCES samples ON DELETE CASCADE, embedder TEXT NOT NULL,
           vector BLOB NOT NULL, crc INTEGER NOT NULL, PRIMARY KEY (sample, embedder))""",
        "CREATE INDEX people_by_revision ON people (revision)",
        "CREATE TABLE state (revision INTEGER NOT NULL, reshaped INTEGER NOT NULL)",
        "INSERT INTO state VALUES (0, 0)",
    ),
    2: (
        # A row for each change to the people since the last that took something away. The random token tells this
        # history from that of a backup which has reached the same number.
        "CREATE TABLE revisions (number INTEGER PRIMARY KEY, token BLOB NOT NULL)",
        "INSERT INTO revisions SELECT revision, randomblob(8) FROM state",
        "DROP TABLE state",
        """CREATE TABLE visits (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, kind TEXT NOT NULL,
           person INTEGER REFERENCES people ON DELETE CASCADE, resembles INTEGER REFERENCES people ON DELETE CASCADE,
           began REAL NOT NULL, ended REAL, camera TEXT, score REAL, live INTEGER,
           corrected INTEGER NOT NULL DEFAULT 0, born REAL NOT NULL)""",
        "CREATE INDEX visits_by_time ON visits (began)",
        "CREATE INDEX visits_by_person ON visits (person, began)",
        "CREATE INDEX visits_by_camera ON visits (camera, began)",
        "CREATE INDEX spoofs_by_time ON visits (began) WHERE kind = 'spoof'",
        "CREATE INDEX visits_by_likeness ON visits (resembles) WHERE resembles IS NOT NULL",
        """CREATE TABLE thumbnails (visit INTEGER PRIMARY KEY REFERENCES visits ON DELETE CASCADE, problem TEXT,
           declined INTEGER NOT NULL DEFAULT 0, embedder TEXT, vector BLOB, jpeg BLOB NOT NULL)""",
        # What each "that is not me" took from its person, a row for a photo or a visit, so that it can be undone.
        """CREATE TABLE taken (mark INTEGER NOT NULL REFERENCES samples ON DELETE CASCADE,
           photo INTEGER REFERENCES samples ON DELETE CASCADE, visit TEXT)""",
        "CREATE INDEX taken_by_mark ON taken (mark)",
        "CREATE INDEX taken_by_photo ON taken (photo)",
        "CREATE TABLE files (path BLOB PRIMARY KEY, began REAL NOT NULL, born REAL NOT NULL)",
        "CREATE TABLE retention (days REAL, age REAL NOT NULL, clock REAL, boot TEXT, uptime REAL)",
        "INSERT INTO retention VALUES (NULL, 0, NULL, NULL, NULL)",
    ),
}
FORMAT = max(STEPS)


def pragma(db: sqlite3.Connection, name: str) -> int:
    return db.execute(f"PRAGMA {name}").fetchall()[0][0]


def migrate(db: sqlite3.Connection) -> None:
    """Bring an empty file, an older gallery or a visit log of 0.1.0 to today's format, in one transaction."""
    with db:
        db.execute("BEGIN IMMEDIATE")  # and only then read the format, as another process may have come first
        if was_log := pragma(db, "application_id") == VISIT_LOG:
            db.execute("ALTER TABLE visits RENAME TO logged")
        for number in range(pragma(db, "user_version") + 1, FORMAT + 1):
            for statement in STEPS[number]:
                db.execute(statement)
        if was_log:
            _convert_log(db)
        db.execute(f"PRAGMA application_id = {APPLICATION}")
        db.execute(f"PRAGMA user_version = {FORMAT}")


def _convert_log(db: sqlite3.Connection) -> None:
    keys = {name: name_key(name) for (name,) in db.execute("SELECT DISTINCT name FROM logged WHERE name IS NOT NULL")}
    people = ((key, name, name_crc(name)) for name, key in keys.items())
    db.executemany("INSERT OR IGNORE INTO people VALUES (NULL, ?, ?, ?, 0)", people)
    db.create_function("name_key", 1, keys.get)
    oldest, newest = db.execute("SELECT MIN(arrived), MAX(arrived) FROM logged").fetchall()[0]
    if oldest is not None:
        db.execute(
            """INSERT INTO visits (key, kind, person, began, ended, camera, score, born)
               SELECT printf('%s%016x', (SELECT lower(hex(randomblob(8)))), rowid),
                      CASE WHEN name IS NULL THEN 'unknown' ELSE 'recognized' END,
                      (SELECT id FROM people WHERE key = name_key(logged.name)),
                      arrived, "left", camera, score, arrived + ? FROM logged""",
            (retention.inherit(db, oldest, newest),),
        )
    db.execute("DROP TABLE logged")
