name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  python:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        python: ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: sudo apt-get update && sudo apt-get install -y graphviz debian-archive-keyring
      - run: pip install tox && tox run -e py

  containers:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        environment:
          - lint,quick,tests
          - long
          - bullseye
          - bookworm
          - trixie
          - sid
          - ubuntu
          - amazon
          - fedora
          - rhel8
          - rhel9
          - rhel10
          - centos7
    steps:
      - uses: actions/checkout@v4
      - run: sudo containers/run-tests -e "$ENVIRONMENT"
        env:
          ENVIRONMENT: ${{ matrix.environment }}
