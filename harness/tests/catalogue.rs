//! The catalogue of probes, and Julia projects.
