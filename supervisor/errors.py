"""Failures that a user can act on."""


class RunError(Exception):
    """Ends a run as `error`. The message is one sentence that names the cause and what to do."""


class JudgeDownError(Exception):
    """The judge gave no usable answer. The run is escalated, with this as its reason."""


class ReviewError(Exception):
    """The reviewer's output was invalid or unaffordable. The run is escalated."""


def first_cause(error: BaseException) -> BaseException:
    """The first exception inside any nest of groups, preferring one meant for the user."""
    if not isinstance(error, BaseExceptionGroup):
        return error
    return first_cause((error.subgroup(RunError) or error).exceptions[0])
