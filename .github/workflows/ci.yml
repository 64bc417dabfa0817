name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v3
      - if: runner.os == 'Linux'
        name: Let bubblewrap make user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - if: runner.os == 'Linux'
        run: .ci/run
      - if: runner.os == 'macOS'
        run: scripts/test.sh --no-fail-fast

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # An older Ubuntu, so that the binaries run with an older glibc.
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: macos-15, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: scripts/build-guard.sh --target "$TARGET"
      - run: cargo build --locked --profile worker --bin agw-run --target "$TARGET"
      # An artifact keeps no file modes, and a tarball does.
      - run: tar -czf "agw-$TARGET.tar.gz" -C "target/$TARGET/release" agw-guard -C ../worker agw-run
      - uses: actions/upload-artifact@v5
        with:
          name: agw-${{ matrix.target }}
          path: agw-${{ matrix.target }}.tar.gz
          if-no-files-found: error
