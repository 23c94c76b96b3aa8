"""Counts to 20 in one database, from two processes at once."""

import multiprocessing
import sqlite3
import sys

MODE = sys.argv[1]


def connect():
    return sqlite3.connect(f"{MODE}.db", timeout=60, isolation_level=None)


def count(times):
    database = connect()
    for _ in range(times):
        database.execute("UPDATE counter SET value = value + 1")
    database.close()


if __name__ == "__main__":
    database = connect()
    print(database.execute(f"PRAGMA journal_mode = {MODE}").fetchone()[0], flush=True)
    database.execute("CREATE TABLE counter AS SELECT 0 AS value")
    database.close()
    with multiprocessing.Pool(2) as pool:
        pool.map(count, [10, 10])
