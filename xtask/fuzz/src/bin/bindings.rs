//! An argument that is bound as a name, an address or a URL. The tool gets what was decided on.
#![no_main]

use futures_util::FutureExt;
use serde_json::{Value, json};
use sharedos_bindings::{Bindings, Template, ToolBinding};
use sharedos_ports::{Action, ResourceRef};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(template) = text.parse::<Template>() {
        assert_eq!(template.to_string().parse(), Ok(template));
    }

    let arguments = json!({ "to": text });
    for template in ["repos:/{to}", "mail:/{to:email}", "web:/{to:url}"] {
        let template: Template = template.parse().unwrap();
        let binding = ToolBinding::resource(Action::literal("send"), template.clone());
        let bindings = Bindings::new(vec![binding], None);
        let Some(resource) = required(&bindings, &arguments) else { continue };
        assert!(template.can_reach(&resource.path));

        let forwarded = bindings.respelt(&arguments);
        assert_eq!(required(&bindings, &forwarded), Some(resource));
        assert_eq!(bindings.respelt(&forwarded), forwarded);
    }
});

fn required(bindings: &Bindings, arguments: &Value) -> Option<ResourceRef> {
    let requirements = bindings.requirements(arguments, &fuzz::context()).now_or_never().unwrap();
    let [only] = requirements.ok()?.try_into().unwrap();
    Some(only.resource)
}
