name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --constraint constraints.txt torch --index-url https://download.pytorch.org/whl/cpu
      - run: pip install --constraint constraints.txt ".[test]"
      - run: ruff check . && ruff format --check . && mypy
      - run: npe2 validate src/napari_edgerefine/napari.yaml

  test:
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
        qt: [PyQt6]
        include:
          - { os: ubuntu-latest, python: "3.12", qt: PySide6 }
    env:
      QT_API: ${{ matrix.qt }}
      PYTEST_QT_API: ${{ matrix.qt }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: pyvista/setup-headless-display-action@v4
        with:
          qt: true
      - if: runner.os == 'Linux'
        run: pip install --constraint constraints.txt torch --index-url https://download.pytorch.org/whl/cpu
      - run: pip install --constraint constraints.txt ".[test]" ${{ matrix.qt }}
      - run: pytest
