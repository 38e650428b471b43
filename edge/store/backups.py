"""A gallery's people, copied out and brought back. Visits are no part of either."""

import shutil
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.files import replacing
from pyraface.edge.store.database import Database
from pyraface.edge.store.gallery import ENROLLED, Gallery, forget_unused

# The number that one of the backup's samples has in the gallery.
_OWN = """(SELECT own.id FROM other.samples s JOIN other.people o ON o.id = s.person JOIN main.people m USING (key)
          JOIN main.samples own ON (own.person, own.impostor, own.digest) = (m.id, s.impostor, s.digest)
          WHERE s.id = {})"""
RESTORE = (
    "DELETE FROM main.samples",
    f"""INSERT INTO main.people SELECT NULL, key, name, crc, 0 FROM other.people
        WHERE {ENROLLED.replace("samples", "other.samples")}
        ON CONFLICT (key) DO UPDATE SET name = excluded.name, crc = excluded.crc""",
    """INSERT INTO main.samples SELECT NULL, m.id, impostor, digest, crop FROM other.samples s
       JOIN other.people o ON o.id = s.person JOIN main.people m USING (key) ORDER BY s.id""",
    f"INSERT INTO main.vectors SELECT {_OWN.format('sample')}, embedder, vector, crc FROM other.vectors",
    f"INSERT INTO main.taken SELECT {_OWN.format('mark')}, {_OWN.format('photo')}, visit FROM other.taken",
)


def back_up(gallery: Gallery, target: Path) -> None:
    """A gallery of the enrolled people and no visits, whole even while another process writes."""
    if target.exists():
        raise PyrafaceError(f"{target} exists already; choose another name, or delete it first")
    tables = {"people": ENROLLED} | dict.fromkeys(("samples", "vectors", "taken", "revisions", "retention"), "1")
    with (
        replacing(target) as scratch,
        closing(Database(scratch)) as copy,
        gallery.database.reading() as source,
        copy.writing() as db,
    ):
        for table, condition in tables.items():
            rows = source.execute(f"SELECT * FROM {table} WHERE {condition}")
            db.execute(f"DELETE FROM {table}")
            db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows.description))})", rows)


def restore(gallery: Gallery, backup: Path) -> None:
    """Make the enrolled people those of a backup, all or nothing. Every visit stays, under the name that it has."""
    if not backup.is_file():
        raise PyrafaceError(f"{backup}: no backup there; `pyraface people backup` makes one")
    with TemporaryDirectory(dir=gallery.path.parent) as folder:
        scratch = shutil.copyfile(backup, Path(folder, backup.name))  # an older backup is migrated only in this copy
        try:
            with closing(Gallery(scratch)) as copy, copy.database.writing():
                enrolled = copy.size()
        except PyrafaceError as error:
            cause = str(error).replace(str(scratch), str(backup)).partition("; restore")[0]
            raise PyrafaceError(f"{cause}; nothing was restored") from None
        if not enrolled:
            raise PyrafaceError(f"{backup}: nobody is enrolled in it, so nothing was restored; check the file")
        with gallery.database.writing(attached=scratch), gallery.changing(reshaping=True) as (db, _):
            for statement in RESTORE:
                db.execute(statement)
            forget_unused(db)
