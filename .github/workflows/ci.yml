name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: python:3.14-bookworm
      # The tests make network and mount namespaces, and Ray keeps its objects in /dev/shm.
      options: --privileged --init --shm-size 4g
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # With these two, .ci/run also checks docker/ and the workflows.
      - uses: actions/setup-node@v4
        with:
          node-version: 26
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
