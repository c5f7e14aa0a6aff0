//! What CI systems read: JUnit, annotations and test results.

pub mod case;
pub mod junit;
