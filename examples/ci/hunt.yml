# Fails a pull request only for a bug that its base does not have.
# Copy this to .github/workflows/, and set the variable COUNTERFARM_REPOSITORY to Counterfarm's OWNER/NAME.
# Then change the step that builds, and the engine's name in the two specs, to suit your project.
name: Hunt

on: pull_request

permissions:
  contents: read
  pull-requests: write

# Two runs at once could each post a first comment.
concurrency:
  group: hunt-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  introduced-bugs:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      # This is the pull request merged into its base, so it has every fix that the base has.
      - uses: actions/checkout@v5
        with:
          path: head
          fetch-depth: 2
          persist-credentials: false

      - name: Check out the commit that it was merged into
        run: git -C head worktree add --detach ../base HEAD^1

      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.COUNTERFARM_REPOSITORY }}
          path: .counterfarm
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"

      - name: Build both sides
        run: |
          for side in base head; do
            python -m venv "build-$side"
            "build-$side/bin/pip" install "./$side/bindings/python"
          done

      - uses: ./.counterfarm
        with:
          arguments: >-
            hunt --target turso@./build-head --base turso@./build-base
            --seconds 300 --jobs 2 --out witnesses

      - if: ${{ failure() }}
        uses: actions/upload-artifact@v4
        with:
          name: witnesses
          path: witnesses
          if-no-files-found: ignore
