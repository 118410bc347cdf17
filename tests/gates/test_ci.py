"""What detection takes from an application's workflow: servers, variables, steps and versions."""

import json

import pytest

from gates.ecosystems.ci_versions import wish_of_workflows
from gates.ecosystems.javascript import JavaScript
from tests.gates.test_detection import (
    APP,
    IN_VENV,
    PIP,
    PYTEST,
    commands,
    detection,
    node,
    under,
    workflow,
)

APPLICATION = PYTEST | {"requirements.txt": "pytest"}
URL = "postgres://postgres:postgres@localhost:5432/postgres"
OF_A_RUNNER = {"CI": "true", "GITHUB_ACTIONS": "true", "GITHUB_WORKFLOW": "agent-gate"}
COMPOSE = """
services:
  db: {image: "postgres:16", ports: ["5432:5432"], environment: ["POSTGRES_DB=${NAME:-shop}"]}
  web: {build: .}
"""


def job_of(files):
    return next(iter(detection(APPLICATION | files).ci_jobs), None)


def runs_tests(**env):
    return {"run": "pytest", "env": env}


def postgres(**more):
    return {"postgres": {"image": "postgres:16", **more}}


@pytest.mark.parametrize(
    ("files", "variables"),
    [
        (workflow(runs_tests(DB=URL), services=postgres(ports=["5432:5432"])), {"DB": URL}),
        (
            workflow(
                runs_tests(DB=URL.replace("localhost", "172.17.0.1")),
                services=postgres(ports=["5432:5432"], env={"LC_CTYPE": "its own"}),
            ),
            {"DB": URL},
        ),
        (workflow("pytest", services=postgres(options="--health-cmd x -p 5432:5432")), {}),
        (
            workflow(
                runs_tests(DB=URL.replace("5432", "7777")), services=postgres(ports=["7777:5432"])
            ),
            {"DB": URL},
        ),
        (
            workflow(
                runs_tests(PORT="${{ job.services.postgres.ports['5432'] }}"),
                services=postgres(ports=["5432/tcp"]),
            ),
            {"PORT": "5432"},
        ),
        (
            workflow(
                runs_tests(
                    DB=URL.replace("localhost", "postgres"), DB_HOST="postgres", U="postgres"
                ),
                services=postgres(),
                container="python:3",
            ),
            {"DB": URL, "DB_HOST": "localhost", "U": "postgres"},
        ),
        (
            workflow("docker run -d -p 5432:5432 -e POSTGRES_DB=a --name db postgres:15", "pytest"),
            {"POSTGRES_DB": "a"},
        ),
        (
            workflow("docker compose down", "docker compose up -d db", "pytest")
            | {"compose.yml": COMPOSE},
            {"POSTGRES_DB": "shop"},
        ),
    ],
)
def test_a_database_is_found_however_the_job_starts_it(files, variables):
    job = job_of(files)
    assert (job.services, job.variables) == (("postgres",), OF_A_RUNNER | variables)


def test_an_action_for_redis_is_a_service():
    action = {"uses": "someone/redis-action@1", "with": {"redis-version": "7"}}
    assert job_of(workflow(action, "pytest")).services == ("redis",)


@pytest.mark.parametrize(
    "files",
    [
        workflow("docker compose up -d", "pytest") | {"compose.yml": COMPOSE},
        workflow("docker run -d -p 9200:9200 elasticsearch", "pytest"),
        workflow({"run": "docker run -p 5432:5432 postgres", "if": "matrix.db"}, "pytest"),
        workflow({"uses": "someone/setup-postgres@1"}, "pytest"),
        workflow({"uses": "someone/redis-action@1", "with": {"redis-port": "7000"}}, "pytest"),
        workflow(runs_tests(DB="${{ matrix.db }}"), services=postgres(ports=["5432:5432"])),
        workflow("pytest", services=postgres(ports=["7777:5432"])),
        workflow("sudo systemctl start postgresql", "pytest"),
        workflow("$COMPOSE exec db migrate", "pytest", env={"COMPOSE": "docker compose"}),
    ],
)
def test_a_job_is_passed_over_if_a_jail_cannot_have_its_servers(files):
    found = detection(APPLICATION | files)
    assert found.ci_jobs == []
    assert "`.github/workflows/ci.yml` was not followed, since " in found.jobs_passed_over[0]


@pytest.mark.parametrize("start", ["sudo /etc/init.d/mysql start", "systemctl start mysql.service"])
def test_the_runners_own_mysql_is_a_service(start):
    job = job_of(workflow(start, "pytest"))
    assert (job.services, job.variables["MYSQL_ROOT_PASSWORD"]) == (("mysql",), "root")


def test_a_runner_is_seen_behind_yarn_and_behind_a_scripts_variable():
    database = postgres(ports=["5432:5432"])
    files = node({"test": "jest"}) | workflow("yarn jest -i", services=database)
    assert detection(files).ci_jobs[0].services == ("postgres",)
    script = 'RUN="poetry run"\n$RUN coverage run --rcfile x.toml -m pytest'
    assert job_of({"bin/test.sh": script} | workflow("bin/test.sh", services=database)).services


def test_a_value_that_is_new_in_each_run_gets_a_stand_in():
    steps = [
        'KEY=$(openssl rand -hex 3)\necho "KEY=$KEY" >> $GITHUB_ENV',
        runs_tests(A="a-${{ github.run_id }}", B="${{ github.token }}"),
    ]
    job = job_of(workflow(*steps))
    assert (job.variables, job.unknown_variables) == ({"KEY": "000102", "A": "a-1"}, ("B",))


def test_what_fills_the_database_comes_before_the_tests():
    steps = [
        'psql "${DB}" -c "CREATE USER a"\npsql -p 6432 -c "show help"\ncreatedb -p 7777 b',
        "poetry run python tools/fill.py\npython tools/lint.py",
        'psql < schema.sql\npsql -c "create user $NAME"',
        "pytest",
    ]
    files = APPLICATION | {"tools/fill.py": "", "tools/lint.py": ""}
    database, env = postgres(ports=["7777:5432"]), {"DB": URL.replace("5432", "7777")}
    with_database = files | workflow(*steps, services=database, env=env)
    assert commands(with_database)[-1] == (
        f". .venv-gate/bin/activate && psql {URL} -c 'CREATE USER a' && createdb -p 5432 b"
        " && python tools/fill.py && python -m pytest"
    )
    assert job_of(with_database).steps_left_out == ("psql", 'psql -c "create user $NAME"')

    without = files | workflow(steps[1], "pytest")
    assert commands(without)[-1] == f"{IN_VENV} -m pytest"
    assert job_of(without).steps_left_out == ("poetry run python tools/fill.py",)


def test_an_images_first_scripts_are_found_from_an_inner_project():
    compose = COMPOSE.replace("ports:", 'volumes: ["./sql:/docker-entrypoint-initdb.d"], ports:')
    files = under("api", APPLICATION) | {"compose.yml": compose, "sql/1.sql": "", "sql/a.md": ""}
    assert commands(files | workflow("docker compose up -d db", "cd api && pytest"))[-1] == (
        "cd ./api && . .venv-gate/bin/activate && env -C .. psql postgresql://postgres:@localhost/"
        "shop -q -v ON_ERROR_STOP=1 -f sql/1.sql && python -m pytest"
    )


def test_variables_are_taken_from_the_shell_too_and_the_unknown_are_named():
    steps = [
        'echo "A=1" >> $GITHUB_ENV\necho "B=$(openssl rand)" >> $GITHUB_ENV',
        "LINT=1 flake8 tests",
        {
            "run": "export C=3\nD=4 python -Wignore -m coverage run -m pytest\nexport LATE=1",
            "env": {"E": "${{ env.F }}-5", "G": "${{ secrets.G }}"},
        },
    ]
    job = job_of(workflow(*steps, env={"F": "6"}))
    assert job.variables == {"A": "1", "C": "3", "D": "4", "E": "6-5", "F": "6"}
    assert sorted(job.unknown_variables) == ["B", "G"]


def test_what_prepares_for_the_tests_comes_before_them():
    steps = ["cp .env.example .env", "cp built/x y", "touch /etc/x", "DB=x alembic upgrade head"]
    files = APPLICATION | {".env.example": ""} | workflow(*steps, "pytest", "alembic upgrade 1")
    assert commands(files)[-1] == (
        ". .venv-gate/bin/activate && cp .env.example .env && python -m alembic upgrade head"
        " && python -m pytest"
    )
    assert job_of(files).variables == {"DB": "x"}

    scripts = {"test": "mocha", "db:migrate": "npm run migrate:up", "migrate:up": "knex up"}
    files = node(scripts) | workflow("npm run db:migrate", "npm test")
    assert commands(files)[-1] == "npm run db:migrate && npm test"


def test_an_application_is_installed_and_run_as_its_ci_does():
    files = APP | {"manage.py": "import django", "requirements/ci.txt": "django\npytest-django"}
    files |= {"requirements.txt": "old", "requirements/dev.txt": "other"}
    steps = [
        "pip install -U pip\npip install --no-binary lxml -r requirements/ci.txt coverage ruff",
        "python manage.py collectstatic --no-input",
        "coverage run manage.py test --settings a.testing --exclude-tag slow",
    ]
    assert commands(files | workflow(*steps))[1:] == [
        f"{PIP} -r requirements/ci.txt coverage",
        f"{IN_VENV} manage.py collectstatic --no-input && python manage.py test"
        " --settings=a.testing",
    ]


def test_tox_gives_its_plain_variables_and_what_its_commands_install():
    tox = "[testenv]\nsetenv =\n FAKE = 1\n PYTHONWARNINGS = error\n DIR = {envtmpdir}\n"
    tox += "commands =\n pip install -r more.txt\n pytest"
    assert commands(PYTEST | {"tox.ini": tox, "more.txt": "pytest"})[1:] == [
        f"{PIP} -r more.txt",
        ". .venv-gate/bin/activate && FAKE=1 python -m pytest",
    ]


def test_tox_may_install_extras_in_its_commands():
    files = {"tox.ini": "[testenv]\ncommands = uv pip install -e '.[all]'\n pytest"}
    files |= {"setup.py": "setup(extras_require={'all': ['pytest']})"}
    assert commands(PYTEST | files)[1] == f"{PIP} -e '.[all]'"


def test_a_test_fixture_is_no_project():
    fixtures = under("__fixtures__/a", node({"test": "mocha"}))
    assert detection(node({"test": "mocha test"}) | fixtures).doubts == []


def setting_up(version, **job):
    step = {"uses": "actions/setup-node@v4", "with": {"node-version": version}}
    return json.dumps({"jobs": {"a": {"steps": [step], **job}}})


MATRIX = {"matrix": {"n": ["22.x", "20.19.0"], "include": [{"n": "24"}]}}


@pytest.mark.parametrize(
    ("workflows", "versions"),
    [
        ([setting_up("24")], "24"),
        ([setting_up("${{ env.N }}", env={"N": "22"})], "22"),
        ([setting_up("${{ matrix.n }}", strategy=MATRIX)], ">=20, <=24"),
        ([setting_up("22"), setting_up("lts/*")], ">=22"),
        ([setting_up("22"), setting_up("${{ inputs.n }}")], None),
        ([setting_up("22"), setting_up("lts/iron")], None),
        ([setting_up("latest")], None),
        (["node-version: ["], None),
    ],
)
def test_the_workflows_give_a_range_of_versions(workflows, versions):
    wish = wish_of_workflows(JavaScript.runtime, {str(n): each for n, each in enumerate(workflows)})
    assert (wish and wish.versions) == versions


@pytest.mark.parametrize(("name", "is_taken"), [("Run the tests", True), ("Test the docs", False)])
def test_a_step_whose_runner_is_unknown_counts_by_its_name(name, is_taken):
    step = {"name": name, "run": "KEY=1 inv coverage", "env": {"DB": URL}}
    job = job_of(workflow(step, services=postgres(ports=["5432:5432"])))
    expected = (("postgres",), OF_A_RUNNER | {"DB": URL, "KEY": "1"}) if is_taken else None
    assert (job and (job.services, job.variables)) == expected
