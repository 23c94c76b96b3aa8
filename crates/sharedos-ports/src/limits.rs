//! The fixed limits of protocol 1. Input past one of them is refused, never cut short.

/// Grants that one actor may hold from one authority in one namespace.
pub const MAX_RESOLVED_GRANTS: usize = 4096;
/// Capabilities in a grant.
pub const MAX_CAPABILITIES: usize = 64;
/// Actions in a capability.
pub const MAX_ACTIONS: usize = 64;
/// Fields in a view.
pub const MAX_VIEW_FIELDS: usize = 256;
/// Labels that one message carries.
pub const MAX_MESSAGE_LABELS: usize = 256;
/// Purposes in a grant.
pub const MAX_PURPOSES: usize = 64;
/// Rules that a grant waives.
pub const MAX_WAIVERS: usize = 64;
/// Uses in a grant: the largest integer that every JSON reader holds exactly.
pub const MAX_USES: u64 = (1 << 53) - 1;
/// Segments in a path.
pub const MAX_PATH_SEGMENTS: usize = 64;
/// Bytes in a path segment.
pub const MAX_SEGMENT_BYTES: usize = 1024;
/// Requirements in one call.
pub const MAX_REQUIREMENTS: usize = 1024;
/// Tools in a catalogue.
pub const MAX_TOOLS: usize = 4096;
/// Namespaces switched in one update.
pub const MAX_NAMESPACE_CHOICES: usize = 256;
/// Near misses recorded with a denial.
pub const MAX_REJECTED_GRANTS: usize = 16;
/// Bytes in one message on any wire.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// Levels of JSON nesting.
pub const MAX_JSON_DEPTH: usize = 128;
/// Values in the JSON of one request.
pub const MAX_JSON_VALUES: usize = 250_000;
/// Ancestors of a derived grant.
pub const MAX_ANCESTORS: usize = 16;
/// Characters in the reason for an escalation.
pub const MAX_REASON_CHARS: usize = 2000;
/// Bytes in the arguments of a call that is put to a person.
pub const MAX_FILED_BYTES: usize = 1 << 20;
/// Seconds for which one request waits for a person's answer.
pub const MAX_WAIT_SECONDS: u32 = 300;
/// Steps in an execution.
pub const MAX_STEPS: u32 = 1000;
/// Calls in an execution.
pub const MAX_TOOL_CALLS: u32 = 10_000;
/// Milliseconds in an execution.
pub const MAX_TIMEOUT_MS: u32 = 600_000;
