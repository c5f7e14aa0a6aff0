name: Set up crossprobe
description: Puts crossprobe on PATH, and keeps its toolchain store between runs.

inputs:
  cache-key:
    description: Names this job's toolchains, such as its shard. With none, the store is not cached.
    default: ""
  store:
    description: The store's folder. An installed toolchain cannot move, so keep it the same from run to run.
    default: ~/.cache/crossprobe

outputs:
  store:
    description: The store's folder.
    value: ${{ steps.look.outputs.store }}

runs:
  using: composite
  steps:
    - id: look
      shell: bash
      env:
        STORE: ${{ inputs.store }}
      run: |
        store=${STORE/#\~/$HOME}
        echo "CROSSPROBE_STORE=$store" >> "$GITHUB_ENV"
        cd "$GITHUB_ACTION_PATH/../.."
        source=$(find Cargo.* build.rs harness matrices probes reports -type f -print0 | sort -z | xargs -0 cat | sha256sum)
        {
          echo "store=$store"
          echo "installed=$(command -v crossprobe > /dev/null && echo true || echo false)"
          echo "build=${source:0:16}-$(getconf GNU_LIBC_VERSION | tr ' ' -)"
          echo "week=$(date -u +%G-%V)"
        } >> "$GITHUB_OUTPUT"

    # A crossprobe that the runner already has is used as it is.
    - id: program
      if: steps.look.outputs.installed != 'true'
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/crossprobe
        key: crossprobe-program-${{ runner.arch }}-${{ steps.look.outputs.build }}

    - if: steps.look.outputs.installed != 'true'
      shell: bash
      run: |
        if [ ! -x "$RUNNER_TEMP/crossprobe/bin/crossprobe" ]; then
          cargo install --locked --path "$GITHUB_ACTION_PATH/../.." --root "$RUNNER_TEMP/crossprobe"
        fi
        echo "$RUNNER_TEMP/crossprobe/bin" >> "$GITHUB_PATH"

    # A cache cannot be changed, so the week in its key lets new versions in. A self-hosted runner keeps its disk.
    - if: inputs.cache-key != '' && runner.environment != 'self-hosted'
      uses: actions/cache@v4
      with:
        path: |
          ${{ steps.look.outputs.store }}/*
          !${{ steps.look.outputs.store }}/conda
          !${{ steps.look.outputs.store }}/locks
          !${{ steps.look.outputs.store }}/runs
          !${{ steps.look.outputs.store }}/staging
        key: crossprobe-store-${{ runner.arch }}-${{ inputs.cache-key }}-${{ steps.look.outputs.week }}
        restore-keys: crossprobe-store-${{ runner.arch }}-${{ inputs.cache-key }}-
