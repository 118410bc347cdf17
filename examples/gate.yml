# The gate alone on every pull request, from a person or an agent. It needs no key and no secret.
# OWNER and COMMIT are placeholders: the account that hosts agent-gate-loop, and a full commit id.
name: gate

on: pull_request

permissions: {}

concurrency:
  group: gate-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          path: project
          fetch-depth: 0 # For the merge base.
          persist-credentials: false
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: OWNER/agent-gate-loop
          ref: COMMIT
          path: agent-gate-loop
          persist-credentials: false
      - name: Gate the change
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          HEAD: ${{ github.event.pull_request.head.sha }}
        # Any verdict but passed fails the job: failed is exit code 1, and escalated is 3.
        run: |
          agent-gate-loop/scripts/install-bubblewrap
          program=$(agent-gate-loop/scripts/install-action "$RUNNER_TEMP/agent-gate-loop")
          exec "$program" check --repo project --base "$BASE" --head "$HEAD" \
            --setup 'npm ci' --check 'npm test' >"$GITHUB_STEP_SUMMARY"
