//! What CI systems show natively: annotations, summaries, log groups and JUnit.
