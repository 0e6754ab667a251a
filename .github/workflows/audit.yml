name: audit

on:
  schedule:
    - cron: "23 5 * * 1"
  pull_request:
    paths: [Cargo.lock]

permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: cargo install --locked cargo-audit
      - run: cargo audit --deny warnings
