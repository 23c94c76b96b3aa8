//! A tool's JSON Schemas, compiled once.

mod lenient;

use jsonschema::{ValidationError, Validator};
use serde_json::Value;
use sharedos_ports::limits::MAX_JSON_DEPTH;
use sharedos_ports::{ToolDefinition, ToolName, json};

use self::lenient::Lenient;

pub(crate) struct Schemas {
    tool: ToolName,
    input: Input,
    output: Option<Validator>,
}

enum Input {
    Strict(Validator),
    Lenient(Lenient),
}

impl Schemas {
    /// With `only_strict`, no other argument is refused for its schema.
    pub(crate) fn compile(
        definition: &ToolDefinition,
        only_strict: Option<Vec<String>>,
    ) -> Result<Self, String> {
        let compile = |which: &str, schema: &Value| {
            check_depth(schema)?;
            check_range(schema)?;
            jsonschema::validator_for(schema)
                .map_err(|error| format!("its {which} schema does not compile: {error}"))
        };
        let schema = &definition.input_schema;
        let input = match only_strict {
            None => Input::Strict(compile("input", schema)?),
            Some(strict) => {
                check_depth(schema)?;
                check_range(schema)?;
                Input::Lenient(Lenient::new(schema.clone(), strict))
            }
        };
        let output = definition.output_schema.as_ref();
        let output = output.map(|schema| compile("output", schema)).transpose()?;
        Ok(Self { tool: definition.name.clone(), input, output })
    }

    /// Returns the arguments that pass although they do not fit.
    pub(crate) fn check_arguments(&self, arguments: &Value) -> Result<Vec<String>, String> {
        if !arguments.is_object() {
            return Err("the arguments must be a JSON object".to_owned());
        }
        match &self.input {
            Input::Strict(schema) => check(Some(schema), arguments).map(|()| Vec::new()),
            Input::Lenient(schema) => {
                check_depth(arguments)?;
                check_range(arguments)?;
                schema.misfits(arguments)
            }
        }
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

fn check(schema: Option<&Validator>, value: &Value) -> Result<(), String> {
    check_depth(value)?;
    let Some(schema) = schema else { return Ok(()) };
    check_range(value)?;
    schema.validate(value).map_err(|error| describe(&error))
}

/// Says where and why, without repeating a value that may be megabytes long.
fn describe(error: &ValidationError<'_>) -> String {
    match error.instance_path().as_str() {
        "" => error.masked_with("the object").to_string(),
        path => error.masked_with(path).to_string(),
    }
}
