//! The fields of a form or a query: reading them, and showing them again as they were typed.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use axum::Form;
use axum::extract::rejection::FormRejection;
use axum::extract::{FromRequest, Request};
use maud::{Markup, html};
use sharedos_host::{Error, Result};
use sharedos_ports::Digest;

use super::text::known_label;

#[derive(Clone, Default)]
pub(super) struct Fields {
    values: BTreeMap<String, String>,
    /// Whether the script asks, to bring a page up to date.
    pub(super) is_refresh: bool,
    /// The key of what the page is to tell of an act.
    pub(super) notice: Option<String>,
}

impl<S: Sync + Send> FromRequest<S> for Fields {
    type Rejection = FormRejection;

    async fn from_request(request: Request, state: &S) -> Result<Self, FormRejection> {
        let is_refresh = request.headers().contains_key("x-refresh");
        let Form(mut values) =
            Form::<BTreeMap<String, String>>::from_request(request, state).await?;
        values.retain(|_, value| !value.trim().is_empty());
        let notice = values.remove("notice");
        Ok(Self { values, is_refresh, notice })
    }
}

impl Fields {
    pub(super) fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    /// Empty if it was left out.
    pub(super) fn text(&self, name: &str) -> &str {
        self.values.get(name).map_or("", |value| value.trim())
    }

    pub(super) fn read<T, E: Display>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        let parsed = self.has(name).then(|| parse(self.text(name))).transpose();
        parsed.map_err(|problem| Error::invalid(format!("in “{}”: {problem}", label_of(name))))
    }

    pub(super) fn optional<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        self.read(name, str::parse)
    }

    pub(super) fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| Error::invalid(format!("fill in “{}”", label_of(name))))
    }

    #[must_use]
    pub(super) fn with(mut self, name: &str, value: impl Display) -> Self {
        self.values.insert(name.to_owned(), value.to_string());
        self
    }

    #[must_use]
    pub(super) fn with_all(mut self, more: Self) -> Self {
        self.values.extend(more.values);
        self
    }

    /// The address of `page` with these fields.
    pub(super) fn link_to(&self, page: &str) -> String {
        format!("{page}?{}", self.query())
    }

    fn query(&self) -> String {
        serde_urlencoded::to_string(&self.values).unwrap_or_default()
    }

    /// The same for equal forms alone.
    pub(super) fn digest(&self) -> Digest {
        Digest::of_bytes(self.query())
    }

    /// A hidden field by which a form leads [back](Self::back) to the page that has these `names`.
    pub(super) fn way_back(&self, names: &[&str]) -> Markup {
        let mut kept = self.clone();
        kept.values.retain(|name, _| names.contains(&name.as_str()));
        hidden("back", kept.query())
    }

    /// The fields of the page that this form was on.
    pub(super) fn back(&self) -> Self {
        let values = serde_urlencoded::from_str(self.text("back")).unwrap_or_default();
        Self { values, ..Self::default() }
    }

    /// A labelled box that holds what was typed, or else shows `example`.
    pub(super) fn input(&self, name: &str, label: &str, example: &str) -> Markup {
        html! {
            label.field {
                span { (label) }
                input name=(name) value=(self.text(name)) placeholder=(example)
                    autocomplete="off" autocapitalize="off" spellcheck="false";
            }
        }
    }

    /// `options` are values, each with its words.
    pub(super) fn select(&self, name: &str, label: &str, options: &[(&str, &str)]) -> Markup {
        html! {
            label.field {
                span { (label) }
                select name=(name) {
                    @for (value, words) in options {
                        option value=(value) selected[self.text(name) == *value] { (words) }
                    }
                }
            }
        }
    }

    pub(super) fn checkbox(&self, name: &str, label: &str) -> Markup {
        html! { label.check { input type="checkbox" name=(name) checked[self.has(name)]; (label) } }
    }
}

fn label_of(name: &str) -> String {
    let mut label = known_label(name).unwrap_or(name).to_owned();
    label.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    label
}

pub(super) fn hidden(name: &str, value: impl Display) -> Markup {
    html! { input type="hidden" name=(name) value=(value.to_string()); }
}
