name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable --no-self-update
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      # It fetches the ntfy server.
      - uses: mamba-org/setup-micromamba@v2
        if: runner.os == 'Linux'
      - name: Lints and tests, on Linux
        if: runner.os == 'Linux'
        run: |
          # The live tests cut the agents off in a user namespace, which Ubuntu restricts.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          go install github.com/rhysd/actionlint/cmd/actionlint@latest
          PATH="$PATH:$(go env GOPATH)/bin" .ci/run
      - run: brew install tmux
        if: runner.os == 'macOS'
      - name: Tests, elsewhere
        if: runner.os != 'Linux'
        run: cargo xtask test
