"""The parts of GitHub's JSON that we read."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from supervisor.errors import RunError


class Shape(BaseModel):
    model_config = ConfigDict(defer_build=True)

    @classmethod
    def of(cls, data: object) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            place = ".".join([cls.__name__, *map(str, error.errors()[0]["loc"])])
            raise RunError(
                f"GitHub sent data without a usable `{place}`: run again, or report it."
            ) from None


class User(Shape):
    login: str
    type: str = "User"


class Label(Shape):
    name: str


class Repository(Shape):
    full_name: str
    default_branch: str = ""


class Permission(Shape):
    permission: str


class Thread(Shape):
    """An issue, or a pull request seen as one."""

    number: int
    title: str
    body: str | None = None
    state: str = "open"
    pull_request: dict[str, Any] | None = None


class Comment(Shape):
    """A comment on a thread, a review, or a review's comment on a line."""

    id: int
    user: User | None = None
    body: str | None = None
    author_association: str = "NONE"
    created_at: str | None = None
    submitted_at: str | None = None
    state: str | None = None
    path: str | None = None
    line: int | None = None
    pull_request_review_id: int | None = None


class Head(Shape):
    ref: str
    repo: Repository | None = None  # None once a fork is deleted.


class Pull(Shape):
    number: int
    node_id: str
    state: str
    head: Head
    user: User | None = None
    draft: bool = False
    body: str | None = None
    labels: tuple[Label, ...] = ()


class Event(Shape):
    sender: User
    repository: Repository
    action: str | None = None
    label: Label | None = None
    issue: Thread | None = None
    comment: Comment | None = None
    inputs: dict[str, Any] | None = None
