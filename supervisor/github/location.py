"""Where a repository is on GitHub, or on an Enterprise Server."""

import os
from dataclasses import dataclass

_GITHUB = "https://github.com"


@dataclass(frozen=True)
class Location:
    """A repository's name, and its server's addresses."""

    repository: str  # OWNER/NAME.
    server_url: str
    api_url: str
    graphql_url: str

    @classmethod
    def of(cls, repository: str) -> "Location":
        """Only the real environment names the server, because the token is sent there."""
        server = server_url()
        usual_api = "https://api.github.com" if server == _GITHUB else f"{server}/api/v3"
        api = os.environ.get("GITHUB_API_URL", "").rstrip("/") or usual_api
        graphql = os.environ.get("GITHUB_GRAPHQL_URL") or f"{api.removesuffix('/v3')}/graphql"
        return cls(repository, server, api, graphql)

    @property
    def url(self) -> str:
        return f"{self.server_url}/{self.repository}"


def server_url() -> str:
    return os.environ.get("GITHUB_SERVER_URL", "").rstrip("/") or _GITHUB
