//! The committed header is what `build.rs` makes of the source.

const GENERATED: &str = include_str!(concat!(env!("OUT_DIR"), "/composimplex.h"));
const COMMITTED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/include/composimplex.h");

#[test]
fn the_header_has_not_drifted() {
    if std::env::var_os("UPDATE_HEADER").is_some() {
        std::fs::write(COMMITTED, GENERATED).unwrap();
    }
    let committed = std::fs::read_to_string(COMMITTED).unwrap();
    assert!(committed == GENERATED, "the header is stale: run `make header`");
}
