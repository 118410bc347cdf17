import pytest

from tests.toolchains.registry import Registry


@pytest.fixture
def registry(tmp_path):
    with Registry(tmp_path / "registry") as serving:
        yield serving


@pytest.fixture
def named_registry(tmp_path):
    """Reached by name, and so through the proxy. Needs `with_private_hosts_file`."""
    with Registry(tmp_path / "registry", "registry.test") as serving:
        yield serving
