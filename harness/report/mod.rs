//! Everything that is printed or written for people and for scripts.

pub mod ci;
pub mod history;
pub mod html;
pub mod hunt;
pub mod json;
pub mod markdown;
pub mod overview;
pub mod page;
pub mod progress;
pub mod saved;
pub mod terminal;
pub mod text;
