# Runs what is new in a folder of sweeps, and regenerates the leaderboard. See docs/leaderboard.md.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: nightly

defaults:
  run:
    shell: bash

jobs:
  benchmark:
    if: vars.NIGHTLY_SWEEPS && vars.NIGHTLY_STATE
    # The handwriting, the workspace and the history stay on a machine of your own.
    runs-on: self-hosted
    timeout-minutes: 1200
    env:
      SWEEPS: ${{ vars.NIGHTLY_SWEEPS }}
      WORKSPACE: ${{ vars.NIGHTLY_STATE }}/workspace
      SITE: ${{ vars.NIGHTLY_STATE }}/site
    outputs:
      site: ${{ steps.upload.outcome }}
    steps:
      - uses: actions/checkout@v5
        with:
          clean: false # keeps .venv
          persist-credentials: false
      - id: install
        run: make .venv/.installed
      - name: Run what is new
        timeout-minutes: 1140
        run: .venv/bin/writerid-bench run "$SWEEPS" --workspace "$WORKSPACE"
      # A failed run, lost results or a regression fails the job, and the site still shows the night.
      - name: Regenerate the leaderboard
        id: leaderboard
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: |
          touch "$RUNNER_TEMP/before"
          status=0
          .venv/bin/writerid-bench leaderboard --workspace "$WORKSPACE" --out "$SITE" \
            --fail-on-regression || status=$?
          if [[ "$SITE/index.html" -nt "$RUNNER_TEMP/before" ]]; then
            echo "fresh=true" >> "$GITHUB_OUTPUT"
            cat "$SITE/leaderboard.md" >> "$GITHUB_STEP_SUMMARY"
          fi
          exit "$status"
      - id: upload
        if: ${{ !cancelled() && steps.leaderboard.outputs.fresh }}
        uses: actions/upload-pages-artifact@v4
        with:
          path: ${{ env.SITE }}
          retention-days: 30

  publish:
    needs: benchmark
    if: ${{ !cancelled() && needs.benchmark.outputs.site == 'success' && vars.NIGHTLY_PAGES == 'true' }}
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
