# Copy this to .github/workflows/. It reads three variables of the repository:
#   CROSSPROBE_REPOSITORY  OWNER/NAME of crossprobe's source (required)
#   CROSSPROBE_REF         the tag or commit to build (default: its default branch)
#   CROSSPROBE_MATRIX      your matrix file (default: the built-in `nightly`)
name: crossprobe nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read
  actions: read # to fetch the last green run

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
      report: ${{ steps.plan.outputs.report }}
    steps:
      - env:
          SOURCE: ${{ vars.CROSSPROBE_REPOSITORY }}
        run: ': "${SOURCE:?set the variable CROSSPROBE_REPOSITORY to the OWNER/NAME of crossprobe}"'
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.CROSSPROBE_REPOSITORY }}
          ref: ${{ vars.CROSSPROBE_REF }}
          path: .crossprobe
      - uses: ./.crossprobe/ci/action
      - id: plan
        env:
          GITHUB_TOKEN: ${{ github.token }}
          MATRIX: ${{ vars.CROSSPROBE_MATRIX }}
        run: crossprobe ci github "${MATRIX:-nightly}" --balance
      - uses: actions/upload-artifact@v4
        with:
          name: times
          path: crossprobe-out/times.json
          overwrite: true

  shard:
    needs: plan
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.runs-on }}
    timeout-minutes: ${{ matrix.timeout }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.CROSSPROBE_REPOSITORY }}
          ref: ${{ vars.CROSSPROBE_REF }}
          path: .crossprobe
      - uses: ./.crossprobe/ci/action
        with:
          cache-key: ${{ matrix.id }}
      - uses: actions/download-artifact@v4
        with:
          name: times
          path: crossprobe-out
      # The report judges a red or a missing shard. `exec` lets a cancellation reach crossprobe.
      - continue-on-error: true
        env:
          COMMAND: ${{ matrix.command }}
        run: eval "exec $COMMAND"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: crossprobe-shard-${{ matrix.id }}
          path: ${{ matrix.zip }}
          if-no-files-found: error
          overwrite: true

  report:
    needs: [plan, shard]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.CROSSPROBE_REPOSITORY }}
          ref: ${{ vars.CROSSPROBE_REF }}
          path: .crossprobe
      - uses: ./.crossprobe/ci/action
      - uses: actions/download-artifact@v4
        with:
          pattern: crossprobe-shard-*
          merge-multiple: true
          path: crossprobe-out/shards
      - env:
          GITHUB_TOKEN: ${{ github.token }}
          COMMAND: ${{ needs.plan.outputs.report }}
        run: eval "exec $COMMAND"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: crossprobe-run
          path: crossprobe-out/run
          overwrite: true
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: |
            crossprobe-out/report.html
            crossprobe-out/junit.xml
          overwrite: true
