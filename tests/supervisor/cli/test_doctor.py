from tests.project import CHECK
from tests.standins.anthropic import Anthropic
from tests.standins.jev import Jev


def doctor(project, *flags, **env):
    with Anthropic() as api, Jev() as jev:
        keys = {"ANTHROPIC_API_KEY": api.key, "TYPESAFE_API_KEY": jev.key}
        urls = {"ANTHROPIC_BASE_URL": api.url, "TYPESAFE_BASE_URL": jev.url}
        result = project.call("doctor", *flags, env=keys | urls | env)
    assert (api.requests, api.bill_usd) == ([], 0)
    assert "Traceback" not in result.stderr
    project.assert_nothing_is_left()
    return result, {line.split()[1]: line for line in result.stdout.splitlines() if line}


def test_a_healthy_machine(project):
    result, lines = doctor(project, "--check", CHECK)
    assert result.exit_code == 0
    for name in ("jail", "git", "models", "Claude", "judge", "checks"):
        assert lines[name].startswith("ok")


def test_each_fault_comes_with_what_to_do(project):
    project.write({".env": "ignored"})
    wrong = {"ANTHROPIC_API_KEY": "made-up-wrong", "TYPESAFE_API_KEY": "made-up-wrong"}
    result, lines = doctor(project, "--check", "cat .env", "--fixer-model", "unpriced", **wrong)
    assert result.exit_code == 2
    assert "choose another `fixer_model`" in lines["models"]
    assert "refused ANTHROPIC_API_KEY" in lines["Claude"]
    assert "refused TYPESAFE_API_KEY" in lines["judge"]
    assert "add `.env` to `mounts`" in lines["checks"]
    assert "made-up-wrong" not in result.stdout


def test_without_a_key_or_a_flag_it_passes_and_says_what_run_needs(project):
    result = project.call("doctor")
    assert result.exit_code == 0
    assert "`run` needs one" in result.stdout
    assert "ok    checks" in result.stdout
