name: rbstats
description: Measure a pull request against its base, and fail if it is surely slower or larger.
branding:
  icon: activity
  color: red
inputs:
  server:
    description: The command that serves the app on {port}. By default, Puma in production.
  command:
    description: A command to time, in place of a server.
  path:
    description: What to request, one to a line, such as /posts or POST /posts title=Hello.
  header:
    description: "Headers for every request, one to a line, as in NAME: VALUE."
  login:
    description: The page whose form logs in.
  field:
    description: What to type into that form, one to a line, as in NAME=VALUE.
  mix-from:
    description: A log, whose GET requests are sent in their proportions.
  database:
    description: The URL of a database server, on which each side gets its own databases.
  build:
    description: Runs once on each side. For Rails, it installs gems and prepares databases and assets.
  setup:
    description: Runs before each run, untimed.
  copy:
    description: Ignored files that each side needs, one to a line.
  fail-if-worse:
    description: The gate's limits, one to a line. By default any=5%, rss=10% and startup=25%.
  allow:
    description: The codes of findings that are intended, one to a line.
  blocks:
    description: The most pairs of runs to make.
  working-directory:
    description: The app's folder.
    default: .
  token:
    description: For the comment. Leave it empty to make none.
    default: ${{ github.token }}
outputs:
  status:
    description: 0 if the gate passed, 1 if it failed, 2 for an error, and 3 if it could not tell.
    value: ${{ steps.compare.outputs.status }}
runs:
  using: composite
  steps:
    - name: Install rbstats
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/rbstats"
        "$RUNNER_TEMP/rbstats/bin/pip" install --quiet --disable-pip-version-check \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
    - name: Compare with the base
      id: compare
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        # No input, and nothing of the pull request, is ever part of a script.
        RBSTATS_INPUTS: ${{ toJSON(inputs) }}
      run: exec "$RUNNER_TEMP/rbstats/bin/python" -P -m rbstats.cli.action
