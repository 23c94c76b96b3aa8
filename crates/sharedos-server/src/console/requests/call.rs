//! The part of a request's card that shows its call. That is what is approved, so all of it is shown.

use maud::{Markup, html};
use serde_json::{Map, Value};
use sharedos_host::{Push, PushedRef};
use sharedos_ports::Escalation;

use super::lines::lines;
use crate::console::diff;
use crate::console::text::{code, text};

/// A call, in the terms of its kind.
pub(super) enum Call<'a> {
    Push(Push),
    Http(Http<'a>),
    Other(&'a Value),
}

impl<'a> Call<'a> {
    pub(super) fn of(escalation: &'a Escalation) -> Option<Self> {
        let given = escalation.call.as_ref()?.arguments.as_ref()?;
        let known = Push::of(escalation).map(Self::Push);
        Some(known.or_else(|| Http::of(escalation).map(Self::Http)).unwrap_or(Self::Other(given)))
    }

    pub(super) fn rows(&self) -> Markup {
        match self {
            Self::Push(push) => html! {
                dt { "Remote" } dd { (code(&push.remote)) span.faint { " at " } (code(&push.url)) }
                @for pushed in &push.refs { (pushed_ref(pushed)) }
            },
            Self::Http(request) => request.rows(),
            Self::Other(given) => html! { dt { "Arguments" } dd { (arguments(given)) } },
        }
    }
}

/// A string is shown as its lines, and all else as JSON.
fn arguments(given: &Value) -> Markup {
    let Some(named) = given.as_object().filter(|named| !named.is_empty()) else {
        return code(given);
    };
    html! {
        dl.arguments {
            @for (name, value) in named {
                dt { (code(name.escape_debug())) }
                @match value {
                    Value::String(written) => dd { (lines("string", written)) },
                    other => dd { (lines("json", &format!("{other:#}"))) },
                }
            }
        }
    }
}

fn pushed_ref(pushed: &PushedRef) -> Markup {
    let PushedRef { name, action, old, new, commits, dropped, diff, is_cut, .. } = pushed;
    let short = |id: &str| code(format_args!("{id:.12}"));
    let list = |commits: &[String]| {
        html! {
            @for line in commits {
                @let (id, subject) = line.split_once(' ').unwrap_or((line, ""));
                dd { span.faint { (short(id)) } " " (text(subject)) }
            }
        }
    };
    html! {
        dt { "Ref" }
        dd {
            (code(name)) " " span.tag.bad[action != "push"] { (text(action)) } " "
            span.faint {
                @match old { Some(old) => { "from " (short(old)) }, None => "new" }
                @if let Some(new) = new { ", to " (short(new)) }
            }
        }
        @if !commits.is_empty() { dt { "Adds" } (list(commits)) }
        @if !dropped.is_empty() { dt { "Drops" } (list(dropped)) }
        @if *is_cut {
            dd {
                p.notice.warn {
                    "Its commits or its diff are too long to show in full, and an approval is for all of it. "
                    "The project's copy, which the agent can change, is shown by "
                    @let id = new.as_ref().or(old.as_ref()).unwrap_or(name);
                    (code(format_args!("git --no-replace-objects log -p --text {id}"))) "."
                }
            }
        }
        @if !diff.is_empty() { dt { "Diff" } dd { (diff::patch(diff)) } }
    }
}

/// The arguments of `net.request`.
pub(super) struct Http<'a> {
    method: &'a str,
    url: &'a str,
    body: Option<&'a str>,
    named: &'a Map<String, Value>,
}

impl<'a> Http<'a> {
    const NAMES: [&'static str; 6] = ["method", "url", "headers", "secret", "body", "bodyDigest"];

    fn of(escalation: &'a Escalation) -> Option<Self> {
        // An agent can name any tool in a request of its own, but only the proxy's comes with a command.
        let call = escalation.call.as_ref().filter(|_| escalation.command.is_some())?;
        call.tool.as_ref().filter(|tool| **tool == "net.request")?;
        let named = call.arguments.as_ref()?.as_object()?;
        let string = |name| named.get(name)?.as_str();
        let (method, url, body) = (string("method")?, string("url")?, string("body"));
        let has_a_place = |name: &String| Self::NAMES.contains(&name.as_str());
        named.keys().all(has_a_place).then_some(Self { method, url, body, named })
    }

    fn rows(&self) -> Markup {
        let string = |name| self.named.get(name)?.as_str();
        html! {
            dt { "Request" } dd { b { (code(self.method)) } " " (code(self.url)) }
            @if let Some(secret) = string("secret") { dt { "With the secret" } dd { (code(secret)) } }
            @if let Some(headers) = self.named.get("headers") { dt { "Headers" } dd { (arguments(headers)) } }
            dt { "Body" }
            dd {
                @match self.body {
                    Some("") => span.faint { "None" },
                    Some(body) => div.block { (lines("body", body)) },
                    None => p.notice.warn {
                        "The body cannot be shown, since it is not text, is encoded or has over 64 KiB. Its SHA-256 is "
                        (code(string("bodyDigest").unwrap_or_default())) "."
                    },
                }
            }
        }
    }
}
