"""rosbag2's `.db3` files."""

import contextlib
import sqlite3
from collections.abc import Collection, Iterator
from pathlib import Path

from neuro_perception.recordings.bags.sqlite_pages import Pages
from neuro_perception.recordings.bags.storage import OnDamage, Record, Topic

MAGIC = b"SQLite format 3\0"


def list_topics(path: Path) -> list[tuple[str, Topic]]:
    with _connect(path) as database:
        counts = dict(database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"))
        topics = database.execute(
            "SELECT id, name, type, serialization_format FROM topics"
        ).fetchall()
        texts = {}
        with contextlib.suppress(sqlite3.Error):  # Humble keeps none.
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            texts = dict(database.execute(f"{query} WHERE encoding = 'ros2msg'"))
    is_text = all(
        isinstance(each, str) and each.isprintable() for row in topics for each in row[1:]
    )
    if not is_text or counts.keys() - {row[0] for row in topics}:
        raise ValueError("its table of topics is garbled")
    return [
        (name, Topic(kind, counts.get(key, 0), str(texts.get(kind) or "")))
        for key, name, kind, _ in topics
    ]


def time_span(path: Path) -> tuple[int, int]:
    """See `Storage`."""
    with _connect(path) as database:
        start, end = (
            database.execute(f"SELECT {end}(timestamp) FROM messages").fetchone()[0]
            for end in ("min", "max")
        )
        return int(start), int(end)


def read(path: Path, topics: Collection[str]) -> Iterator[Record]:
    with _connect(path) as database:
        rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
        wanted = {row[0]: row[1:] for row in rows if row[1] in topics}
        # The data is fetched apart, so that sorting never has to copy it.
        for key, topic_id, time_ns in database.execute(
            "SELECT id, topic_id, timestamp FROM messages "
            f"WHERE topic_id IN ({', '.join('?' * len(wanted))}) ORDER BY timestamp, id",
            list(wanted),
        ):
            (data,) = database.execute("SELECT data FROM messages WHERE id = ?", [key]).fetchone()
            name, kind, encoding = wanted[topic_id]
            yield Record(name, kind, encoding, int(time_ns), bytes(memoryview(data)))


def salvage(path: Path, on_damage: OnDamage) -> Iterator[Record]:
    """See `Storage`. Rows are told apart by their columns, as the tables' roots may be lost."""
    topics: dict[int, tuple[str, str]] = {}
    messages: dict[int, tuple[int, int, int, int]] = {}
    with path.open("rb") as file:
        pages = Pages(file)
        for position in pages.row_positions():
            try:
                match pages.row(position):
                    case key, [None, int(topic_id), int(time_ns), bytes()]:
                        messages[key] = time_ns, key, topic_id, position
                    case key, [None, str(name), str(kind), "cdr", *_]:
                        topics[key] = name, kind
            except (EOFError, LookupError, ValueError) as error:
                on_damage(error)
        for time_ns, _, topic_id, position in sorted(messages.values()):
            data = pages.row(position)[1][3]
            if topic_id in topics and isinstance(data, bytes):
                yield Record(*topics[topic_id], "cdr", time_ns, data)


def _connect(path: Path) -> contextlib.closing[sqlite3.Connection]:
    # A recorder that was killed leaves its last messages in a log, which `immutable` would ignore.
    has_log = path.with_name(f"{path.name}-wal").exists()
    if not has_log:
        with path.open("rb") as file:
            Pages(file).check_complete()  # SQLite itself reads a cut page as zeros.
    uri = f"{path.absolute().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
    return contextlib.closing(sqlite3.connect(uri, uri=True))
