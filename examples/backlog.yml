# Works through the open issues with a label, one runner each. Every issue has its own spend cap.
# Each is read as it stands when its job starts, so read the ones that strangers wrote first.
# OWNER and COMMIT are placeholders: the account that hosts agent-gate-loop, and a full commit id.
name: agent backlog

on:
  workflow_dispatch:
    inputs:
      label:
        description: Work on the open issues with this label.
        default: agent:backlog

permissions: {}

jobs:
  list:
    runs-on: ubuntu-24.04
    permissions:
      issues: read # To list them.
    outputs:
      issues: ${{ steps.list.outputs.issues }}
    steps:
      - id: list
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
          LABEL: ${{ inputs.label }}
        run: |
          issues=$(gh issue list --label "$LABEL" --limit 40 --json number --jq 'map(.number) | tojson')
          echo "issues=$issues" >>"$GITHUB_OUTPUT"

  agent:
    needs: list
    if: needs.list.outputs.issues != '[]' # An empty matrix is an error.
    strategy:
      fail-fast: false
      max-parallel: 5 # GitHub's rate limit is shared by the whole repository.
      matrix:
        issue: ${{ fromJSON(needs.list.outputs.issues) }}
    uses: OWNER/agent-gate-loop/.github/workflows/agent.yml@COMMIT
    permissions:
      actions: read # To give the fixer the logs of red CI.
      contents: write # To push the branch.
      issues: write # To comment.
      pull-requests: write # To open and label the pull request.
    with:
      issue_number: ${{ format('{0}', matrix.issue) }}
      setup: npm ci
      checks: npm test
    secrets:
      ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
