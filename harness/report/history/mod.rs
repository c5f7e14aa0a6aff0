//! Cells followed over several nights.
