//! Shards, pipelines, native output, `fetch` and Slurm.
