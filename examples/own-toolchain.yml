# A job of your own: earlier steps install the toolchain, and the jails see what is on PATH.
# OWNER and COMMIT are placeholders: the account that hosts agent-gate-loop, and a full commit id.
name: agent

on:
  issues:
    types: [labeled]
  # Only writers can start a run, and a fork is never checked out.
  issue_comment: # zizmor: ignore[dangerous-triggers]
    types: [created]

permissions: {}

jobs:
  agent:
    if: github.event.label.name == 'agent:run' || startsWith(github.event.comment.body, '/agent')
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    concurrency:
      group: agent-gate-${{ github.event.issue.number }}
      queue: max
    permissions:
      actions: read # To give the fixer the logs of red CI.
      contents: write # To push the branch.
      issues: write # To comment.
      pull-requests: write # To open and label the pull request.
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
      - uses: OWNER/agent-gate-loop@COMMIT
        with:
          setup: uv sync --locked
          checks: |
            uv run ruff check
            uv run pytest -q
          max_cost_usd: 3
          anthropic_api_key: ${{ secrets.ANTHROPIC_API_KEY }}
          typesafe_api_key: ${{ secrets.TYPESAFE_API_KEY }}
