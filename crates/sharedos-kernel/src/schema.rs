//! A tool's JSON Schemas, compiled once.

use jsonschema::Validator;
use serde_json::Value;
use sharedos_ports::limits::MAX_JSON_DEPTH;
use sharedos_ports::{ToolDefinition, ToolName, json};

pub(crate) struct Schemas {
    tool: ToolName,
    input: Validator,
    output: Option<Validator>,
}

impl Schemas {
    pub(crate) fn compile(definition: &ToolDefinition) -> Result<Self, String> {
        let compile = |which: &str, schema: &Value| {
            check_depth(schema)?;
            check_range(schema)?;
            jsonschema::validator_for(schema)
                .map_err(|error| format!("its {which} schema does not compile: {error}"))
        };
        let output = definition.output_schema.as_ref();
        Ok(Self {
            tool: definition.name.clone(),
            input: compile("input", &definition.input_schema)?,
            output: output.map(|schema| compile("output", schema)).transpose()?,
        })
    }

    pub(crate) fn check_arguments(&self, arguments: &Value) -> Result<(), String> {
        if !arguments.is_object() {
            return Err("the arguments must be a JSON object".to_owned());
        }
        check(Some(&self.input), arguments)
    }

    pub(crate) fn check_output(&self, output: &Value) -> Result<(), String> {
        check(self.output.as_ref(), output).map_err(|problem| format!("{}: {problem}", self.tool))
    }
}

pub(crate) fn check_depth(value: &Value) -> Result<(), String> {
    let too_deep = || format!("the JSON nests more than {MAX_JSON_DEPTH} levels deep");
    json::is_shallow(value).then_some(()).ok_or_else(too_deep)
}

fn check_range(value: &Value) -> Result<(), String> {
    let too_large = || "a number in the JSON is beyond the range of a float".to_owned();
    json::has_only_finite_numbers(value).then_some(()).ok_or_else(too_large)
}

/// The message says where and why, without repeating a value that may be megabytes long.
fn check(schema: Option<&Validator>, value: &Value) -> Result<(), String> {
    check_depth(value)?;
    if schema.is_some() {
        check_range(value)?;
    }
    schema.map_or(Ok(()), |schema| schema.validate(value)).map_err(|error| {
        match error.instance_path().as_str() {
            "" => error.masked_with("the object").to_string(),
            path => error.masked_with(path).to_string(),
        }
    })
}
