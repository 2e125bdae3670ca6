# Fuzzes, triages the crashes, shows the bugs in code scanning, and fails if a fixed bug is back.
#
# Copy this to .github/workflows/, adapt "Build" and "Fuzz", and set the repository's variable
# ROOTWARD_GIT to the address of Rootward's repository.
#
# The cache holds crashing inputs, and pull requests from forks can read it. If unfixed bugs are to
# stay secret, run this in a private repository.
name: Fuzz

on:
  push:
    branches: [main]
  pull_request:
  # GitHub drops a cache that has not been used for a week, and with it which bugs were fixed.
  schedule:
    - cron: "17 3 * * *"

# Runs of one branch take turns, since each starts from the store that the last one saved.
concurrency: fuzz-${{ github.ref }}

permissions:
  actions: read
  contents: read
  security-events: write

env:
  TARGET: parser
  FUZZ_SECONDS: 300

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Restore Rootward
        id: tool
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/rootward
          # Raise the number to upgrade.
          key: rootward-tool-1

      - name: Install Rootward
        if: steps.tool.outputs.cache-hit != 'true'
        env:
          ROOTWARD_GIT: ${{ vars.ROOTWARD_GIT }}
        run: cargo install --locked --git "$ROOTWARD_GIT" rootward

      - name: Restore the bugs and the corpus
        uses: actions/cache/restore@v4
        with:
          path: |
            .rootward
            corpus
          key: rootward-store-${{ env.TARGET }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: rootward-store-${{ env.TARGET }}-

      - name: Build
        run: |
          clang -g -O1 -fsanitize=address,fuzzer -o "$TARGET" fuzz/harness.c src/*.c

      - name: Fuzz
        run: |
          mkdir -p corpus crashes
          # It goes on after a crash, and its status says only how its last job ended.
          "./$TARGET" corpus -artifact_prefix=crashes/ -fork="$(nproc)" -ignore_crashes=1 \
            -max_total_time="$FUZZ_SECONDS" || [ -n "$(ls crashes)" ]

      - name: Triage
        id: triage
        run: |
          action=add
          [ ! -d .rootward ] || action=update
          rootward target "$action" "$TARGET" --clean corpus -- "./$TARGET"
          [ -z "$(ls crashes)" ] || rootward triage --target "$TARGET" crashes

      # It runs every known bug's inputs, so it marks the bugs that this commit fixes too.
      - name: Fail on a regression
        run: |
          rootward verify "$TARGET" --fail-on regressed -- "./$TARGET"

      - name: Export
        id: export
        if: ${{ !cancelled() && steps.triage.outcome == 'success' }}
        run: |
          rootward export "$TARGET" --format sarif -o rootward.sarif
          rootward compact

      - name: Upload to code scanning
        if: ${{ !cancelled() && steps.export.outcome == 'success' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: rootward.sarif

      # What a pull request fixes or breaks counts once it is merged.
      - name: Save the bugs and the corpus
        if: ${{ !cancelled() && steps.export.outcome == 'success' && github.event_name != 'pull_request' }}
        uses: actions/cache/save@v4
        with:
          path: |
            .rootward
            corpus
          key: rootward-store-${{ env.TARGET }}-${{ github.run_id }}-${{ github.run_attempt }}
