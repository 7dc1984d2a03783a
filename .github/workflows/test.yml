name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-22.04, cgo: '0'}
          - {os: ubuntu-latest, cgo: '0'}
          - {os: macos-14, cgo: '0'} # as the package is when Linux builds it
          - {os: macos-latest, cgo: '1'}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      CGO_ENABLED: ${{ matrix.cgo }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - name: Allow sandboxes
        if: runner.os == 'Linux'
        run: |
          sudo apt-get -qq update
          sudo apt-get -qq install -y bubblewrap tmux socat git-lfs openssh-server libnss3-tools
          sudo sysctl -e kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test
      - name: check-mac
        if: ${{ runner.os == 'macOS' && !cancelled() }}
        run: |
          npm install --global @anthropic-ai/claude-code @openai/codex @google/gemini-cli
          make build
          PATH="$PWD/bin:$PATH" packaging/pkg/check-mac
