use sharedos_kernel::Kernel;
use sharedos_ports::AuditSink;

fn build<Nothing: 'static>(nothing: Nothing, audit: impl AuditSink + 'static) {
    let _ = Kernel::builder(nothing, audit).build();
}

fn main() {
    let _ = Kernel::default();
}
