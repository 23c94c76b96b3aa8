//! Named deny rules: a ready policy for SharedOS, which overrides what grants allow.
//!
//! [`DenyRules`] is the policy and its own source, and [`DenyCeiling`] enforces it. Install them
//! together, as `.policy(rules, DenyCeiling)` on the kernel's builder.
//!
//! ```
//! use sharedos_policy::{DenyRule, DenyRules};
//!
//! let secrets = DenyRule::new("secrets").resources(["@secrets", "files:/**/*.dump"]);
//! let frozen = DenyRule::new("frozen").resources(["files:/vendor"]).actions(["replace"]);
//! let rules = DenyRules::new([secrets, frozen])?;
//!
//! // A rule that would protect nothing is refused.
//! let error = DenyRules::new([DenyRule::new("keys").resources(["*.pem"])]).unwrap_err();
//! assert_eq!((error.index, error.key), (0, "resources"));
//! # Ok::<(), sharedos_policy::RuleError>(())
//! ```

mod aliases;
mod ceiling;
mod conditions;
mod drafting;
mod error;
mod exceptions;
mod fold;
mod glob;
mod lazy_regex;
mod lists;
mod pattern;
mod prefilter;
mod resource_set;
mod resources;
mod rule;
mod rule_set;
mod rules;
mod words;

pub use aliases::{Alias, AliasKind};
pub use ceiling::DenyCeiling;
pub use error::RuleError;
pub use resource_set::ResourceSet;
pub use rule::{DenyRule, LabelRule};
pub use rules::DenyRules;
pub use words::Words;
