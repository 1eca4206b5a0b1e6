# Tests and timings on Arm runners. Each shard takes a share of the workloads, and the last job merges them.
name: Arm

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - uses: taiki-e/install-action@v2
        with:
          tool: cargo-nextest
      - run: cargo nextest run --partition "count:${{ matrix.shard }}/${{ strategy.job-total }}"
      - if: matrix.shard == 1
        run: cargo test --doc

  time:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      LANEBENCH_SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
      LANEBENCH_STORE: ${{ github.workspace }}/.lanebench
    steps:
      - uses: actions/checkout@v4
        with:
          # A pull request is checked out as a merge, whose first parent is the base.
          fetch-depth: 2
      - uses: ./.github/actions/setup
      # A shard passes once it has results. The merged results decide.
      - if: github.event_name == 'pull_request'
        run: |
          saved="results/${{ matrix.shard }}.json"
          cargo run -- compare git:HEAD^ git:HEAD --output "$saved" || test -f "$saved"
      - if: github.event_name == 'push'
        run: |
          cargo bench || true
          mkdir results
          cp "$LANEBENCH_STORE"/sessions/*/session.json "results/${{ matrix.shard }}.json"
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: results

  merge:
    needs: time
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: results
          merge-multiple: true
      - run: cargo build --no-default-features --bin lanebench
      - if: github.event_name == 'pull_request'
        run: target/debug/lanebench compare --format markdown --merge results/*.json | tee -a "$GITHUB_STEP_SUMMARY"
      - if: github.event_name == 'push'
        run: |
          target/debug/lanebench show results/*.json
          target/debug/lanebench report results/*.json --output report.html
          jq --exit-status --slurp 'all(.status == "completed")' results/*.json
      - if: ${{ !cancelled() && github.event_name == 'push' }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: report.html
