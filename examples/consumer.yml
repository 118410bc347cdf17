# Copy this to .github/workflows/agent.yml, set `setup` and `checks`, and add the secret.
# OWNER and COMMIT are placeholders: the account that hosts agent-gate-loop, and a full commit id.
name: agent

on:
  issues:
    types: [labeled]
  # Only writers can start a run, and a fork is never checked out.
  issue_comment: # zizmor: ignore[dangerous-triggers]
    types: [created]
  workflow_dispatch:
    inputs:
      issue_number:
        description: The issue to work on.
        required: true

permissions: {}

jobs:
  agent:
    uses: OWNER/agent-gate-loop/.github/workflows/agent.yml@COMMIT
    permissions:
      actions: read # To give the fixer the logs of red CI.
      contents: write # To push the branch.
      issues: write # To comment.
      pull-requests: write # To open and label the pull request.
    with:
      setup: npm ci
      checks: npm test
    secrets:
      ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
