import pytest

from tests import soak


@pytest.mark.parametrize("seed", range(len(soak.FAULTS)), ids=soak.FAULTS)
def test_a_short_soak(seed, tmp_path):
    fault, ending = soak.one_run(seed, tmp_path)
    assert ending in ("passed", "failed", "error", "escalated") or fault == "sigkill"
