"""What the user is told of the base and its dependencies, beside the verdict."""

from collections.abc import Iterator, Sequence

from gates.needs import is_worth_allowing
from gates.runs import CheckRun
from gates.wording import code, listing
from supervisor.checks.differences import shown_by_the_output

INSTALLED_COPY = (
    "A virtual environment holds an installed copy of the project, which no change reaches. "
    "If the checks use it, put the install command in `setup`."
)


def about_the_baseline(
    runs: Sequence[CheckRun], left_as_it_is: Sequence[str], hosts_not_needed: Sequence[str]
) -> Iterator[str]:
    for run in runs:
        if not run.green and (causes := shown_by_the_output(run)):
            yield f"The jail may be why {code(run.command)} is red on the base. {' '.join(causes)}"
    if paths := [part.removeprefix("tree/") for part in left_as_it_is]:
        yield (
            "`setup` can't run again without the network, so checks get the base's "
            f"{listing(paths)}. If that is made from your sources, make it in the check instead."
        )
    if refused := list(filter(is_worth_allowing, hosts_not_needed)):
        yield (
            f"A command on the base was refused {listing(refused)}, and passed all the same. If it "
            "should reach a host, add that to `allowed_hosts`."
        )
