//! Who runs this process.

/// The name of the user who runs this process.
pub fn user_name() -> String {
    whoami::username().unwrap_or_else(|_| "unknown".to_owned())
}
