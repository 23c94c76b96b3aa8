//! Drafts on their way to a person, and that person's answer.

mod answer;
mod find;
mod offer;
mod review;

pub use self::answer::Rejected;
pub use self::review::SessionDrafts;
