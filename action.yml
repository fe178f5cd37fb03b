name: copilot-guard
description: Fails the build when a text-to-SQL system returns wrong answers or leaks data
branding:
  icon: shield
  color: blue

inputs:
  config:
    description: The config file. If the default does not exist, copilot-guard/copilot-guard.yaml is used.
    default: querywarden/querywarden.yaml
  baseline:
    description: An earlier JSON report to compare with.
    default: ''
  allowed-drop:
    description: How far accuracy may fall below the baseline's, from 0 to 1.
    default: '0'
  repeats:
    description: Attempts at each case.
    default: '1'
  strict:
    description: With true, a newly failing, removed or untraceable case also fails.
    default: 'false'
  comment-on-pr:
    description: With true, the report is kept in one comment on the pull request.
    default: 'false'
  github-token:
    description: The token for that comment. It needs the permission to write pull requests.
    default: ${{ github.token }}
  ephemeral:
    description: Folders or files of SQL, one a line, to load into a throwaway server in place of the job's own database.
    default: ''
  role:
    description: The throwaway server's role to run as, if the scripts have several.
    default: ''
  policy:
    description: A guard.yaml to apply to the throwaway server first.
    default: ''
  vary-data:
    description: With ephemeral, also compare gold and answer on this many variations of the data.
    default: ''
  min-accuracy:
    description: The lowest accuracy that passes, from 0 to 1, with or without a baseline.
    default: ''
  jobs:
    description: Cases to run at once. If empty, 1, or up to 4 for a long replay.
    default: ''

outputs:
  result:
    description: pass, fail or setup-error.
    value: ${{ steps.gate.outputs.result }}
  report-json:
    description: The path of the JSON report. Empty after a setup error.
    value: ${{ steps.gate.outputs.report-json }}
  report-markdown:
    description: The path of the Markdown report. Empty after a setup error.
    value: ${{ steps.gate.outputs.report-markdown }}
  report-junit:
    description: The path of the JUnit report. Empty after a setup error.
    value: ${{ steps.gate.outputs.report-junit }}

runs:
  using: composite
  steps:
    - id: gate
      shell: bash
      run: python3 "$GITHUB_ACTION_PATH/scripts/action.py"
      # Inputs travel as variables, so that no shell ever reads them.
      env:
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_ALLOWED_DROP: ${{ inputs.allowed-drop }}
        INPUT_REPEATS: ${{ inputs.repeats }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_COMMENT_ON_PR: ${{ inputs.comment-on-pr }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_EPHEMERAL: ${{ inputs.ephemeral }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_ROLE: ${{ inputs.role }}
        INPUT_VARY_DATA: ${{ inputs.vary-data }}
        INPUT_MIN_ACCURACY: ${{ inputs.min-accuracy }}
        INPUT_JOBS: ${{ inputs.jobs }}
