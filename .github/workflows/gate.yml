# Runs this repository's own action on the example, which also lets actionlint check action.yml.
name: gate
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  example:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - id: gate
        uses: ./
        with:
          config: examples/gate/copilot-guard.yaml
          ephemeral: examples/gate/db
          strict: 'true'
      - run: test "$RESULT" = pass && test -s "$REPORT"
        env:
          RESULT: ${{ steps.gate.outputs.result }}
          REPORT: ${{ steps.gate.outputs.report-json }}
