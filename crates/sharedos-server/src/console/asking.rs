//! The question "may this actor do that?"

use maud::{Markup, html};
use sharedos_host::input::{parse_arguments, parse_resource};
use sharedos_host::{Acting, Check, Host, Result, wording};
use sharedos_ports::{Purpose, Requirement};

use super::fields::{Fields, hidden};
use super::page::{problem, warnings};
use super::text::message;

pub(super) async fn panel(host: &Host, asked: &Fields) -> Markup {
    let is_asked = asked.text("panel") == "check";
    let blank = Fields::default();
    let form = if is_asked { asked } else { &blank };
    html! {
        details.panel name="panel" open[is_asked] {
            summary { "May this actor do that?" }
            form.fields action="grants" {
                (hidden("panel", "check"))
                (form.input("actor", "Actor", "agent:coder"))
                (form.input("action", "Action", "read"))
                (form.input("resource", "Resource", "files:/.env"))
                (form.input("tool", "Through the tool", "the usual one"))
                (form.input("arguments", "With the arguments", "JSON"))
                (form.input("session", "In the session", "default"))
                (form.input("purpose", "For the purpose", "general"))
                (form.input("via", "Via", "the owner"))
                button.primary { "Ask" }
            }
            @if is_asked { (answer(host, asked).await.unwrap_or_else(problem)) }
        }
    }
}

async fn answer(host: &Host, asked: &Fields) -> Result<Markup> {
    let purpose = asked.optional("purpose")?.unwrap_or(Purpose::literal("general"));
    let mut acting = Acting::new(asked.required("actor")?, purpose);
    acting.session = asked.optional("session")?;
    acting.via = asked.optional("via")?;
    let mut check = Check::default();
    if let Some(resource) = asked.read("resource", parse_resource)? {
        check.requirement = Some(Requirement::new(resource, asked.required("action")?));
    }
    check.tool = asked.optional("tool")?;
    check.arguments = asked.read("arguments", parse_arguments)?;

    let checked = host.check(&acting, check).await?;
    Ok(html! {
        p.verdict role="status" {
            @if checked.explanation.decision.is_allowed() {
                span.tag.good { "allowed" }
            } @else {
                span.tag.bad { "denied" }
            }
            " " (message(wording::reasons(host, &acting, &checked)))
        }
        (warnings(&checked.warnings))
    })
}
