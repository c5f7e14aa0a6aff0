//! Shards, fetching and publishing. The tests that need Slurm or a validator are in `programs/`.

mod fetch;
mod publish;
mod server;
mod shards;
