//! Buildkite and GitHub: pipelines and clients.
