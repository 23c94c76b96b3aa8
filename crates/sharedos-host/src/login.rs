//! Who runs this process.

pub(crate) fn login() -> String {
    whoami::username().unwrap_or_else(|_| "unknown".to_owned())
}
