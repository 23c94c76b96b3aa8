//! What is acted on.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::address::Address;
use super::name::{Namespace, Segment};
use crate::error::InvalidValue;
use crate::json;
use crate::limits::MAX_PATH_SEGMENTS;

/// A path from a namespace's root, by segments. The default, with none, is the root.
#[derive(
    Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "Vec<Segment>")]
#[schemars(extend("maxItems" = MAX_PATH_SEGMENTS))]
pub struct ResourcePath(Arc<[Segment]>);

impl ResourcePath {
    /// Checks each segment, and their number.
    pub fn new(segments: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, InvalidValue> {
        let mut path = SmallVec::<[_; 8]>::new();
        for segment in segments.into_iter().take(MAX_PATH_SEGMENTS + 1) {
            path.push(Segment::new(segment)?);
        }
        Self::checked(path.as_slice().into())
    }

    /// This path with one more segment.
    pub fn join(&self, segment: impl AsRef<str>) -> Result<Self, InvalidValue> {
        Self::checked(self.iter().cloned().chain([Segment::new(segment)?]).collect())
    }

    fn checked(segments: Arc<[Segment]>) -> Result<Self, InvalidValue> {
        if segments.len() > MAX_PATH_SEGMENTS {
            let problem = format!("it has more than {MAX_PATH_SEGMENTS} segments");
            return Err(InvalidValue::new("path", problem));
        }
        Ok(Self(segments))
    }
}

impl TryFrom<Vec<Segment>> for ResourcePath {
    type Error = InvalidValue;

    fn try_from(segments: Vec<Segment>) -> Result<Self, InvalidValue> {
        Self::checked(segments.into())
    }
}

impl<const N: usize> From<[Segment; N]> for ResourcePath {
    fn from(segments: [Segment; N]) -> Self {
        const { assert!(N <= MAX_PATH_SEGMENTS) };
        Self(segments.into())
    }
}

impl Deref for ResourcePath {
    type Target = [Segment];

    #[inline]
    fn deref(&self) -> &[Segment] {
        &self.0
    }
}

/// `/docs/a.md`, or `/` for the root.
impl fmt::Display for ResourcePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("/");
        }
        self.iter()
            .try_for_each(|segment| f.write_str("/").and_then(|()| f.write_str(segment.as_str())))
    }
}

/// One resource. As text, `files:/docs/a.md`, which leaves the owner out.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(deny_unknown_fields)]
pub struct ResourceRef {
    /// The family that it belongs to.
    pub namespace: Namespace,
    /// Whose it is. Absent means the owner in the context of the request.
    #[serde(default, deserialize_with = "json::not_null", skip_serializing_if = "Option::is_none")]
    pub owner: Option<Address>,
    /// Where it lies in that family.
    pub path: ResourcePath,
}

impl ResourceRef {
    /// A resource of the context's owner.
    pub fn new(namespace: Namespace, path: ResourcePath) -> Self {
        Self { namespace, owner: None, path }
    }

    /// The resource named `segment` directly below this one.
    pub fn join(&self, segment: impl AsRef<str>) -> Result<Self, InvalidValue> {
        let path = self.path.join(segment)?;
        Ok(Self { namespace: self.namespace.clone(), owner: self.owner.clone(), path })
    }
}

impl FromStr for ResourceRef {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let Some((namespace, path)) = text.split_once(":/") else {
            let remedy = "write NAMESPACE:/PATH, such as files:/docs/a.md";
            return Err(InvalidValue::text("resource", text, remedy));
        };
        let path = match path {
            "" => ResourcePath::default(),
            path => ResourcePath::new(path.split('/'))?,
        };
        Ok(Self::new(namespace.parse()?, path))
    }
}

impl fmt::Display for ResourceRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.namespace.as_str())?;
        f.write_str(":")?;
        self.path.fmt(f)
    }
}
