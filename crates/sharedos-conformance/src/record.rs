//! What must hold of every audit event, whichever step wrote it.

use std::collections::HashSet;

use jsonschema::Validator;
use serde_json::Value;
use sharedos_ports::{AuditEvent, PortError};

/// Compiles the published schema of an event.
pub(crate) fn event_schema() -> Result<Validator, PortError> {
    let schema = schemars::schema_for!(AuditEvent);
    Ok(jsonschema::options().should_validate_formats(true).build(schema.as_value())?)
}

/// The events of one scenario so far.
pub(crate) struct Record<'a> {
    schema: &'a Validator,
    ids: HashSet<Option<Value>>,
}

impl<'a> Record<'a> {
    pub(crate) fn new(schema: &'a Validator) -> Self {
        Self { schema, ids: HashSet::new() }
    }

    /// Takes the next event, or says what is wrong with it.
    pub(crate) fn add(&mut self, event: &Value) -> Result<(), String> {
        if let Err(error) = self.schema.validate(event) {
            let place = error.instance_path();
            return Err(format!("an event breaks its schema at \"{place}\": {}", error.masked()));
        }
        if !self.ids.insert(event.get("id").cloned()) {
            return Err("an event was written twice".to_owned());
        }
        Ok(())
    }
}
