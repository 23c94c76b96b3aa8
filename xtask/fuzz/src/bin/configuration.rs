//! A `sharedos.toml` is accepted, or refused as a mistake on a line that it has. Nothing is started.
#![no_main]

use std::{env, fs};

use sharedos_host::{ErrorKind, Project};
use sharedos_ports::Address;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let actor = actor_of(text);
    if let Err(error) = &actor {
        assert_ne!(error.kind(), ErrorKind::Failed, "{error}");
        if let Some((_, rest)) = error.to_string().split_once("sharedos.toml, line ") {
            let line: usize = rest.split(':').next().unwrap().parse().unwrap();
            assert!((1..=text.split('\n').count()).contains(&line), "{error}");
        }
    }
    // A comment changes nothing. After a CR, its line feed would complete a line ending.
    if !text.ends_with('\r') {
        assert_eq!(actor_of(&format!("{text}\n# A comment.\n")).ok(), actor.ok());
    }
});

fn actor_of(text: &str) -> Result<Option<Address>, sharedos_host::Error> {
    let folder = env::temp_dir().join(format!("sharedos-fuzz-{}", std::process::id()));
    fs::create_dir_all(folder.join("project/files")).unwrap();
    let file = folder.join("project/sharedos.toml");
    fs::write(&file, text).unwrap();
    Project::at(file)?.state_folder(folder.join("state"))?.default_actor()
}
