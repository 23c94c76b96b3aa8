//! No password, escaped or not, shows in an error or changes the server. Nothing here connects.
#![no_main]

use sharedos_store::sql::Store;

const MARK: &str = "hunter2";

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(addresses) = Store::postgres_addresses(text) {
        assert!(!addresses.is_empty() && addresses.iter().all(|(_, port)| *port != 0));
    }

    let server_with =
        |password| Store::postgres_addresses(&format!("postgres://me:{password}@db.example:7/x"));
    let server = [("db.example".to_owned(), 7)];
    match server_with(format!("{MARK}{text}{MARK}")) {
        Ok(addresses) => assert_eq!(addresses, server),
        Err(error) => assert!(!format!("{error} {error:?}").contains(MARK)),
    }
    if !text.contains('\0') {
        let escaped = text.bytes().map(|byte| format!("%{byte:02x}")).collect();
        assert_eq!(server_with(escaped).unwrap(), server);
    }
});
