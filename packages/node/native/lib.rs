//! The native module of the npm package `sharedos`. It converts types, and decides nothing.

mod stepper;
mod text;

use napi::Result;
use napi_derive::napi;

pub use crate::stepper::Stepper;
use crate::text::{read, throw};

/// How many levels a value may have. The parser of the text counts one more than the kernel.
#[napi]
pub const MAX_DEPTH: u32 = sharedos_embed::MAX_JSON_DEPTH as u32 - 1;

/// How many values the arguments of a call may hold.
#[napi]
pub const MAX_VALUES: u32 = sharedos_embed::MAX_JSON_VALUES as u32;

/// What is known of one function.
#[napi]
#[derive(Debug)]
pub struct Tool(sharedos_embed::Tool);

#[napi]
impl Tool {
    /// Checks a definition.
    #[napi(constructor, catch_unwind)]
    pub fn new(written: String) -> Result<Self> {
        sharedos_embed::Tool::new(read(&written)?).map(Self).map_err(throw)
    }

    /// Its name as model providers accept it.
    #[napi]
    pub fn model_name(&self) -> String {
        self.0.model_name()
    }
}

/// A program's tools and rules, with a store.
#[napi]
#[derive(Debug)]
pub struct Kernel(sharedos_embed::Kernel);

#[napi]
impl Kernel {
    /// Checks the options, and opens nothing yet.
    #[napi(constructor, catch_unwind)]
    pub fn new(options: String, tools: Vec<&Tool>) -> Result<Self> {
        let tools = tools.iter().map(|tool| tool.0.clone()).collect();
        sharedos_embed::Kernel::new(read(&options)?, tools).map(Self).map_err(throw)
    }

    /// One of its tenants.
    #[napi(catch_unwind)]
    pub fn tenant(&self, options: String) -> Result<Tenant> {
        self.0.tenant(read(&options)?).map(Tenant).map_err(throw)
    }

    /// Begins an operation, and gives its number.
    #[napi(catch_unwind)]
    pub fn start(&self, stepper: &Stepper, method: String) -> Result<u32> {
        stepper.keep(self.0.start(&method))
    }
}

/// One customer of a program.
#[napi]
#[derive(Debug)]
pub struct Tenant(sharedos_embed::Tenant);

#[napi]
impl Tenant {
    /// One of its sessions.
    #[napi(catch_unwind)]
    pub fn session(&self, options: String) -> Result<Session> {
        self.0.session(read(&options)?).map(Session).map_err(throw)
    }

    /// Begins an operation, and gives its number.
    #[napi(catch_unwind)]
    pub fn start(&self, stepper: &Stepper, method: String, input: String) -> Result<u32> {
        stepper.keep(self.0.start(&method, read(&input)?))
    }
}

/// One conversation of one agent.
#[napi]
#[derive(Debug)]
pub struct Session(sharedos_embed::Session);

#[napi]
impl Session {
    /// Begins a call that the program makes itself, and gives its number.
    #[napi(catch_unwind)]
    pub fn invoke(&self, stepper: &Stepper, tool: &Tool, input: String) -> Result<u32> {
        stepper.keep(self.0.invoke(&tool.0, read(&input)?))
    }

    /// Begins an operation, and gives its number.
    #[napi(catch_unwind)]
    pub fn start(&self, stepper: &Stepper, method: String, input: String) -> Result<u32> {
        stepper.keep(self.0.start(&method, read(&input)?))
    }
}

/// Closes every store, unless an operation is under way.
#[napi(catch_unwind)]
pub fn release_process() {
    sharedos_embed::release_process();
}
