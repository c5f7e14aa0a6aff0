//! Everything that is printed or written for people and for scripts.

pub mod classify;
pub mod destination;
pub mod diagnosis;
pub mod doctor;
pub mod html;
pub mod json;
pub mod junit;
pub mod markdown;
pub mod page;
pub mod progress;
pub mod terminal;
pub mod test_case;
pub mod toolchains;
