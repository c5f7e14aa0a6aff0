# Copy this to .buildkite/pipeline.yml, and give the pipeline a schedule. It reads these variables:
#   CROSSPROBE_MATRIX          your matrix file (default: the built-in `nightly`)
#   CROSSPROBE_GIT             where to build crossprobe from, on agents that do not have it
#   BUILDKITE_API_TOKEN        with read_builds and read_artifacts, to fetch the last green run
#   BUILDKITE_ANALYTICS_TOKEN  to upload the results to Test Engine (optional)
steps:
  - label: crossprobe plan
    key: crossprobe-plan
    timeout_in_minutes: 30
    command: |
      set -e
      setup='command -v crossprobe || cargo install --locked --git "$${CROSSPROBE_GIT:?is not set}" crossprobe'
      eval "$$setup"
      crossprobe ci buildkite "$${CROSSPROBE_MATRIX:-nightly}" --balance --setup "$$setup" > crossprobe-steps.json
      buildkite-agent artifact upload crossprobe-out/times.json
      buildkite-agent pipeline upload crossprobe-steps.json
