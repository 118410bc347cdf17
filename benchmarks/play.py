"""Play a model's part in a real run: send one reply, and print what the model is told next.

    python benchmarks/play.py CASE           starts the run, or prints the open request again
    python benchmarks/play.py CASE REPLY     REPLY is JSON, or - to read it from standard input

A reply is a list. Each entry is a tool call, as ["Read", {"file_path": "a.py"}], or plain text.
`benchmarks/relay.py` says what the folder CASE holds.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

_PATIENCE_SECONDS = 500


def main(case, reply=None):
    mail = Path(case).resolve() / "mail"
    if not mail.exists():
        start(mail)
    number = len(list(mail.glob("reply-*.json"))) + 1
    if reply is not None and not (mail / "end.txt").exists():
        if not (mail / f"request-{number}.txt").exists():
            sys.exit("Not sent: no request is open yet. Run this again without a reply.")
        write_whole(mail / f"reply-{number}.json", checked(reply))
        number += 1
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        for path in (mail / "end.txt", mail / f"request-{number}.txt"):
            if path.exists():
                print(path.read_text())
                return
        time.sleep(0.2)
    print("Nothing has come yet. Run this again without a reply, to go on waiting.")


def start(mail):
    if not (mail.parent / "case.json").exists():
        sys.exit(f"There is no case called {mail.parent.name}.")
    mail.mkdir()
    with (mail / "relay.log").open("w") as log:
        subprocess.Popen(
            [sys.executable, "-m", "benchmarks.relay", mail.parent],
            cwd=Path(__file__).parents[1],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def checked(reply):
    text = sys.stdin.read() if reply == "-" else reply
    try:
        entries = json.loads(text, strict=False)
    except ValueError as error:
        sys.exit(f"Not sent: that is not JSON ({error}).")
    if not (isinstance(entries, list) and entries and all(map(is_entry, entries))):
        sys.exit('Not sent: give a list of ["Tool", {arguments}] pairs and plain strings.')
    return json.dumps(entries)


def is_entry(entry):
    match entry:
        case str() | [str(), dict()]:
            return True
    return False


def write_whole(path, text):
    """So that the other side never reads half of it."""
    (partial := path.with_suffix(".partial")).write_text(text)
    partial.replace(path)


if __name__ == "__main__":
    main(*sys.argv[1:3])
