//! Mistakes that the types rule out. Each `.stderr` file pins the reason; after a deliberate
//! change, rewrite them with `TRYBUILD=overwrite` and read the difference.

#[test]
fn misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}
