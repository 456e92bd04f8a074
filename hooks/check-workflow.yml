# A regression gate for a code repository. Copy to .github/workflows/ and set:
#   variable KISTORE_SOURCE  a pip requirement (git+https://…/kistore@COMMIT)
#   variable RESULTS_REPO    the store, as owner/name
#   secret   RESULTS_TOKEN   a token that may push to it
# ./bench.sh FILE stands for your benchmarks: it writes any file that `kistore add` reads.
name: Benchmarks
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    env:
      KISTORE_DIR: ${{ github.workspace }}/results
    defaults:
      run:
        shell: bash
        working-directory: code
    steps:
      - uses: actions/checkout@v4
        with:
          path: code
          fetch-depth: 0
          # Not the merge commit, which can differ between a run and its retry.
          ref: ${{ github.event.pull_request.head.sha || github.sha }}
      - uses: actions/checkout@v4
        with:
          path: results
          fetch-depth: 0
          repository: ${{ vars.RESULTS_REPO }}
          token: ${{ secrets.RESULTS_TOKEN }}
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install kistore
        env:
          KISTORE_SOURCE: ${{ vars.KISTORE_SOURCE }}
        run: pip install "$KISTORE_SOURCE"
      - name: Measure
        run: |
          git -C "$KISTORE_DIR" config user.name "Benchmarks"
          git -C "$KISTORE_DIR" config user.email "benchmarks@example.invalid"
          git -C "$KISTORE_DIR" update-ref refs/kistore-check/before HEAD
          # Two runs settle most of what one leaves inconclusive.
          for attempt in 1 2; do
            ./bench.sh "$RUNNER_TEMP/run-$attempt.json"
            kistore add "$RUNNER_TEMP/run-$attempt.json"
          done
      - name: Check
        env:
          BASE: ${{ github.event.pull_request.base.sha || github.sha }}
        run: |
          kistore check --since refs/kistore-check/before --base "$BASE" --checkout . \
            --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Sync
        if: ${{ !cancelled() }}
        run: kistore sync
