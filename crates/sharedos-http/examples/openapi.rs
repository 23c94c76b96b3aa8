//! Prints the OpenAPI document.

fn main() {
    println!("{:#}", sharedos_http::openapi());
}
