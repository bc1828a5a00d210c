name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: ubuntu-latest, python: "3.11" }
          - { system: ubuntu-latest, python: "3.13" }
          - { system: macos-latest, python: "3.12" }
          # Windows has no SIGKILL for these tests to send.
          - { system: windows-latest, python: "3.12", select: "not killed" }
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The tests run the first release from the history.
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - name: Keep the pretrained networks
        uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface/hub
          key: weights-${{ runner.os }}
      - name: Install PyTorch without CUDA
        if: runner.os == 'Linux'
        run: python -m pip install torch torchvision --index-url https://download.pytorch.org/whl/cpu
      - name: Install
        run: python -m pip install -e ".[dev]"
      - name: Lint and check types
        if: runner.os == 'Linux' && matrix.python == '3.11'
        run: |
          ruff check .
          ruff format --check .
          mypy
      - name: Test
        run: python -m pytest -q -n 2 --dist loadgroup -k "$SELECT"
        env:
          SELECT: ${{ matrix.select }}
