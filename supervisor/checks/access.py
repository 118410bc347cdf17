"""Which network each step of a check gets, and when a red check is worth a second attempt."""

from dataclasses import dataclass, replace

from gates import needs
from gates.evidence import CheckRun, Need
from supervisor.jails.commands import CommandResult
from supervisor.jails.environment import Network
from supervisor.jails.networks import Networks


@dataclass(frozen=True)
class Access:
    """The networks for one tree. Only a tree whose declarations have changed may download."""

    networks: Networks
    edits_dependencies: bool

    @property
    def second_attempt(self) -> Network:
        """Through the proxy, which serves what is allowed and records what is not."""
        return "download" if self.edits_dependencies and self.networks.may_download else "proxy"

    def for_setup(self, attempt: Network) -> Network:
        return "download" if self.second_attempt == "download" else attempt

    def is_worth_a_second_attempt(self, run: CheckRun, result: CommandResult) -> bool:
        if run.green or run.limit or (run.failed_setup and self.second_attempt == "download"):
            return False
        output = result.output.tail
        # Package managers were told that they are offline, so they fail without having tried.
        may_lack_a_package = self.edits_dependencies and not run.results
        is_suspect = result.outcome.tried_the_network or may_lack_a_package
        return (is_suspect and not needs.has_failed_assertion(output)) or needs.wants_network(
            output
        )

    def with_best_advice(self, run: CheckRun) -> CheckRun:
        """For a new dependency, `new_dependencies` gives less away than `allowed_hosts` does."""

        def best(need: Need) -> Need:
            is_for_registry = need.setting == "allowed_hosts" and self.networks.is_registry(
                need.value
            )
            return Need("new_dependencies", "true") if is_for_registry else need

        if not self.edits_dependencies or self.networks.may_download:
            return run
        return replace(run, needs=tuple(dict.fromkeys(map(best, run.needs))))
