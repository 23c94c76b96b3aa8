use std::sync::Arc;

use sharedos_ports::{Envelope, RuntimeInput};

fn pry(input: RuntimeInput, envelope: Arc<dyn Envelope>) {
    let _ = input.grants;
    let _ = input.context;
    let _ = &input.tools[0].required_capability;
    let _ = envelope.authority();
    let _ = envelope.explain();
    let _: Arc<dyn std::any::Any> = envelope;
}

fn main() {}
