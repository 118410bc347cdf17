"""What could make a change green on this machine, and red in a fresh clone."""

import re
from collections.abc import Iterator

from gates import default_paths
from gates.change import Change
from gates.ecosystems.package_changes import dropped_packages
from gates.globs import matches
from gates.reasons import Reason
from gates.syntax import languages
from gates.wording import listing
from supervisor.loop.session import Session


def machine_doubts(change: Change, session: Session, has_setup: bool) -> list[Reason]:
    return [Reason("checks", text) for text in _sentences(change, session, has_setup)]


def _sentences(change: Change, session: Session, has_setup: bool) -> Iterator[str]:
    machine, installed = session.commands.machine, session.in_checkout
    # With no `setup`, the checks get the checkout's packages, whatever the change declares.
    dropped = dropped_packages(change) if installed.parts and not has_setup else []
    if names := list(filter(installed.holds_package, dropped)):
        yield (
            f"The change no longer declares {listing(names)}, which the checks still get from your "
            "checkout: uninstall it there, or put the install command in `setup`."
        )
    # The real address can't be put in a stand-in's place, since it may hold a token.
    hidden = machine.networks.registries.hidden
    if paths := [file.path for file in change if hidden.are_in(file.added_text)]:
        yield (
            f"The change writes a stand-in for your registry's address into {listing(paths)}, "
            "and that works only in a jail: correct it, or lock the dependencies again yourself."
        )
    # A short one, such as /app, may be where the project always runs.
    is_short = len(machine.checkout.parts) <= 3
    places = re.compile(rf"{re.escape(str(machine.checkout))}(?![\w.-])").findall
    read = (file for file in change if not is_short and _is_for_programs(file.path))
    if paths := [f.path for f in read if len(places(f.new_text)) > len(places(f.old_text))]:
        yield (
            f"The change writes this checkout's own path into {listing(paths)}, so it works only "
            "here: use a relative path."
        )


def _is_for_programs(path: str) -> bool:
    """In a page or a notebook's output, a path does no harm."""
    usual = (*default_paths.TESTS, *default_paths.DATA, *default_paths.HARNESS)
    return languages.can_mutate(path) or matches(path, usual)
