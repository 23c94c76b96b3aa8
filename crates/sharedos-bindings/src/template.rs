//! A resource with placeholders for arguments.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;
use sharedos_ports::{HandlerError, InvalidValue, Namespace, ResourcePath, ResourceRef, Segment};

use crate::argument::{items, refuse};
use crate::format::{Format, is_canonical_host};

/// The namespace of what a [`PathResolver`](sharedos_ports::PathResolver) gives.
pub(crate) const FILES: &str = "files";

/// A resource with placeholders for a call's arguments, such as `repos:/{owner}/{repo}`,
/// `mail:/{to:email}` or `web:/{url:url}`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Template {
    text: String,
    /// The namespace, and the segments before the first placeholder.
    start: ResourceRef,
    rest: Vec<Part>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Part {
    Literal(Segment),
    Placeholder(String, Format),
}

impl Template {
    /// The namespace of its resources.
    pub fn namespace(&self) -> &Namespace {
        &self.start.namespace
    }

    /// Whether some call could need `path`, or something below it.
    pub fn can_reach(&self, path: &ResourcePath) -> bool {
        let mut segments = path.iter();
        if self.start.path.iter().zip(&mut segments).any(|(fixed, given)| fixed != given) {
            return false;
        }
        for part in &self.rest {
            let Some(segment) = segments.next() else { return true };
            let fits = match part {
                Part::Literal(literal) => literal == segment,
                Part::Placeholder(_, Format::Name) => true,
                Part::Placeholder(_, Format::Email) => {
                    let mailbox = segments.next().map_or("a", Segment::as_str);
                    let address = format!("{mailbox}@{segment}").into();
                    Format::Email.parse(&address).is_ok_and(|parsed| parsed.canonical == address)
                }
                Part::Placeholder(_, Format::Url) => return is_canonical_host(segment.as_str()),
            };
            if !fits {
                return false;
            }
        }
        segments.next().is_none()
    }

    pub(crate) fn fixed_start(&self) -> &ResourceRef {
        &self.start
    }

    pub(crate) fn placeholders(&self) -> impl Iterator<Item = (&str, Format)> {
        self.rest.iter().filter_map(|part| match part {
            Part::Placeholder(argument, format) => Some((argument.as_str(), *format)),
            Part::Literal(_) => None,
        })
    }

    /// A resource for each way to choose one item of each argument. The caller bounds their number.
    pub(crate) fn fill(&self, arguments: &Value) -> Result<Vec<ResourceRef>, HandlerError> {
        let mut paths = vec![self.start.path.to_vec()];
        for part in &self.rest {
            let choices = part.choices(arguments)?;
            let mut longer = Vec::new();
            for path in &paths {
                longer.extend(choices.iter().map(|choice| [path.as_slice(), choice].concat()));
            }
            paths = longer;
        }

        let mut resources = Vec::new();
        for path in paths {
            let path = ResourcePath::try_from(path)
                .map_err(|error| HandlerError::invalid_arguments(error.to_string()))?;
            resources.push(ResourceRef::new(self.namespace().clone(), path));
        }
        Ok(resources)
    }
}

impl Part {
    fn parse(text: &str) -> Result<Self, InvalidValue> {
        let invalid = |remedy| Err(InvalidValue::text("part of a template", text, remedy));
        let placeholder = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        if placeholder.unwrap_or(text).contains(['{', '}', '*', '?']) {
            return invalid("between two slashes, write one name or one {ARGUMENT}");
        }
        let Some(placeholder) = placeholder else { return Segment::new(text).map(Self::Literal) };

        let (argument, format) = match placeholder.split_once(':') {
            None => (placeholder, Format::Name),
            Some((argument, kind)) if kind.trim() == "email" => (argument, Format::Email),
            Some((argument, kind)) if kind.trim() == "url" => (argument, Format::Url),
            Some(_) => return invalid("write {ARGUMENT}, {ARGUMENT:email} or {ARGUMENT:url}"),
        };
        match argument.trim() {
            "" => invalid("name an argument between the braces"),
            argument => Ok(Self::Placeholder(argument.to_owned(), format)),
        }
    }

    /// The runs of segments that can stand here.
    fn choices(&self, arguments: &Value) -> Result<Vec<Vec<Segment>>, HandlerError> {
        match self {
            Self::Literal(segment) => Ok(vec![vec![segment.clone()]]),
            Self::Placeholder(argument, format) => {
                let mut choices = Vec::new();
                for item in items(arguments, argument) {
                    let parsed = format.parse(item).map_err(|why| refuse(argument, why))?;
                    choices.push(parsed.path.to_vec());
                }
                Ok(choices)
            }
        }
    }
}

impl FromStr for Template {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let invalid = |remedy| Err(InvalidValue::text("template", text, remedy));
        let Some((namespace, path)) = text.split_once(":/") else {
            return invalid("write NAMESPACE:/PATH, such as repos:/{owner}/{repo}");
        };
        if namespace == FILES {
            return invalid("bind an argument that names a file with `file`");
        }
        if matches!(
            namespace,
            "shell" | sharedos_net::NAMESPACE | sharedos_net::SECRETS | "remotes" | "messages"
        ) || namespace.starts_with("sharedos")
        {
            return invalid("that namespace is built in; choose another");
        }
        let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
        if !namespace.bytes().all(is_plain) {
            return invalid("name the namespace with a-z, 0-9, - and _");
        }

        let mut start = ResourceRef::new(namespace.parse()?, ResourcePath::default());
        let mut rest = Vec::new();
        for part in path.split_terminator('/') {
            if matches!(rest.last(), Some(Part::Placeholder(_, Format::Url))) {
                return invalid("a URL fills any number of segments, so put it last");
            }
            match Part::parse(part)? {
                Part::Literal(segment) if rest.is_empty() => start = start.join(segment)?,
                part => rest.push(part),
            }
        }
        Ok(Self { text: text.to_owned(), start, rest })
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}
