//! Which contents count as a secret.

use sharedos_files::{ClientSettings, Secret};

fn private_key() -> String {
    format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", "MIIEvQ3x".repeat(8))
}

fn token() -> String {
    format!("npm_{}", "a1B2c3".repeat(6))
}

#[test]
fn keys_tokens_and_passwords_are_found() {
    let found = |name, content: &str| Secret::in_file(name, content.as_bytes());
    assert_eq!(found("a.pem", &private_key()), Some(Secret::PrivateKey));
    assert_eq!(found("a.json", &format!("{:?}", private_key())), Some(Secret::PrivateKey));
    assert_eq!(Secret::in_file("a.P12", b"\x30\x82\x0a\xff"), Some(Secret::PrivateKey));
    assert_eq!(found(".env", &format!("A={}", token())), Some(Secret::Token));
    for (name, content) in [
        (".env", "PORT=80\r\nexport DB_PASSWORD_PROD = \"hunter2\"\r\n"),
        (".env", "# API_KEY=sk-live-123"),
        (".env", "DATABASE_URL=postgres://app:hunter2@db/app"),
        (".npmrc", "//registry.example/:_authToken=0a1b2c3d-4e5f"),
        ("secrets.yml", "production:\n  secret_key_base: 9f8e7d6c"),
        ("credentials.json", r#"{"user":"ana","clientSecret":"hunter2"}"#),
        ("settings.xml", "<server><password>hunter2</password></server>"),
        ("wp-config.php", "define( 'DB_PASSWORD', 'hunter2' );"),
        (".netrc", "machine h login ana password hunter2"),
        (".pgpass", "h:5432:app:ana:hunter2"),
        ("master.key", "9f8e7d6c5b4a\n"),
    ] {
        assert_eq!(found(name, content), Some(Secret::Password), "{content}");
    }
    let utf16: Vec<_> =
        "\u{feff}PASSWORD=hunter2".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Secret::in_file(".env", &utf16), Some(Secret::Password));
}

#[test]
fn settings_placeholders_and_public_things_are_not() {
    for content in [
        "",
        "ignore-scripts=true\nalways-auth=true\nregistry=https://registry.example/",
        "//registry.example/:_authToken=${NPM_TOKEN}",
        "API_KEY=",
        "A_KEY=$B_KEY\nPASSWORD=${PASSWORD:-unset}\nTOKEN=$(pass show a)\nSECRET=op://a/b",
        "PASSWORD=changeme\nAPI_KEY=your-key-goes-here\nTOKEN=<token>\nSECRET=jwt_secret",
        "TOKEN=ghp_xxxxxxxxxxxxxxxxxxxxxxxx\nDB=postgres://postgres:postgres@db/app",
        "TOKEN_URL=login\nNEXT_PUBLIC_KEY=9f8e7d6c\nTLS_KEY=/etc/tls/a.key",
        "password: ENC[AES256_GCM,data:9f8e]",
        "# Put the password, which Ana has, below.",
        "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----",
        &private_key().replace("PRIVATE KEY", "CERTIFICATE"),
    ] {
        assert_eq!(Secret::in_file(".env", content.as_bytes()), None, "{content}");
    }
    assert_eq!(Secret::in_file("a.key", b"\0GITCRYPT\0\xff\x01"), None);
    assert_eq!(Secret::in_file("debug.keystore", b"\xfe\xed\xfe\xed"), None);
}

#[test]
fn without_a_name_a_password_counts_only_among_variables() {
    let found = |content: &str| Secret::in_unnamed_file(content.as_bytes());
    assert_eq!(found("# Mine\nPORT=80\nPASSWORD=hunter2\n"), Some(Secret::Password));
    assert_eq!(found("def test():\n    password = 'hunter2'\n"), None);
    assert_eq!(found(&private_key()), Some(Secret::PrivateKey));
}

#[test]
fn a_cleaned_string_is_still_toml() {
    let kind = ClientSettings::at([".codex", "config.toml"].into_iter()).unwrap();
    let shown = kind.without_secrets(br#"run = "login --token abc \u007f""#, b"").unwrap();
    assert_eq!(shown, br#"run = "login --token HIDDEN_BY_SHAREDOS \u007f""#);
}

#[test]
fn a_hidden_variable_does_not_take_the_name_of_another() {
    let kind = ClientSettings::at([".codex", "config.toml"].into_iter()).unwrap();
    let shown = kind.without_secrets(b"[env]\nKEY = 'abc'\nHIDDEN_KEY = 1", b"").unwrap();
    assert_eq!(shown, b"[env]\n\"HIDDEN_HIDDEN_KEY\" = \"HIDDEN_BY_SHAREDOS\"\nHIDDEN_KEY = 1");
}
