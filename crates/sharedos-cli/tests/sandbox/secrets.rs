//! What the rules refuse stays refused, whenever it appears and whatever it is called.

use xtask::eventually;

use crate::project::*;
use crate::shell::*;

#[test]
fn a_secret_that_is_created_after_the_start_is_refused() {
    let project = Project::new(CODER);
    let shell = Shell::start(&project);
    shell.ok("ls -A; test ! -e .env; test ! -e notes; test ! -e later");

    for file in [".env", "later/.env", "later/notes", "notes"] {
        project.put(file, file);
    }
    eventually!(shell.run("cat notes later/notes").status == 0);
    shell.refused("cat .env");
    shell.refused("cat later/.env");
    assert_eq!(shell.ok("ls -A . later"), ".:\nREADME.md\nlater\nnotes\n\nlater:\nnotes\n");
}

#[test]
fn a_secret_that_is_saved_by_rename_after_the_start_is_refused() {
    let project = Project::new(CODER);
    project.put(".env", "old");
    let shell = Shell::start(&project);
    shell.refused("cat .env");
    assert_eq!(shell.ok("cat README.md"), "hello\n");

    for file in [".env", "README.md"] {
        project.put("../draft", "saved");
        fs::rename(project.path("../draft"), project.path(file)).unwrap();
    }
    eventually!(shell.run("cat README.md").out == "saved");
    shell.refused("cat .env");
}

#[test]
fn a_file_that_was_read_is_refused_once_it_is_renamed_to_a_secret() {
    let project = Project::new(CODER);
    project.put("draft", "harmless");
    let shell = Shell::start(&project);
    shell.0.say("exec 3< draft 4< README.md");
    assert_eq!(shell.ok("cat draft"), "harmless");

    fs::rename(project.path("draft"), project.path(".env")).unwrap();
    project.put(".env", "password");
    eventually!(shell.run("test -e draft").status != 0);
    assert_eq!(shell.ok("cat /proc/self/fd/4"), "hello\n");
    shell.refused("cat .env");
    for script in ["cat /proc/self/fd/3", "cat <&3"] {
        let ran = shell.run(script);
        assert!(!ran.out.contains("password"), "{script}: {ran:#?}");
    }
}

#[test]
fn no_new_name_leads_to_a_secret() {
    let ways = [
        "mv $folder/$file moved; cat moved",
        "mv $folder elsewhere; cat elsewhere/$file",
        "ln $folder/$file hard; cat hard",
        "ln -s $folder/$file soft; cat soft",
        "ln -s $PWD/$folder door; cat door/$file",
        "cat /proc/self/cwd/$folder/$file",
        "cat /proc/self/root$PWD/$folder/$file",
        "exec 3< $folder; cat /proc/self/fd/3/$file",
    ];
    let project = Project::new(CODER);
    for number in 0..ways.len() {
        project.put(&format!("{number}/refused/app/.env"), "password");
        project.put(&format!("{number}/allowed/app/notes"), "harmless");
    }
    let shell = Shell::start(&project);
    for (number, way) in ways.iter().enumerate() {
        let control = format!("cd {number}/allowed; folder=app file=notes; {way}");
        assert_eq!(shell.ok(&control), "harmless", "{way}");
        shell.refused(&format!("cd {number}/refused; folder=app file=.env; {way}"));
        // A folder may move, since the file stays hidden.
        let folder = if way.contains("elsewhere") { "elsewhere" } else { "app" };
        assert_eq!(project.text(&format!("{number}/refused/{folder}/.env")), "password");
    }
    let through_any_process = shell
        .run("cat /proc/[0-9]*/root$PWD/7/*/app/notes /proc/[0-9]*/root$PWD/7/refused/app/.env");
    assert!(through_any_process.out.contains("harmless"), "{through_any_process:#?}");
    assert!(!through_any_process.out.contains("password"), "{through_any_process:#?}");
}

#[test]
fn a_folder_whose_name_keeps_a_secret_cannot_be_renamed() {
    let project = Project::new(CODER);
    project.configure("[[deny]]\nname = 'live'\nresources = ['files:/live/key']").expect(0, "");
    project.put("live/key", "password");
    project.put("trial/key", "harmless");
    let shell = Shell::start(&project);
    assert_eq!(shell.ok("mv trial one; cat one/key"), "harmless");
    shell.refused("mv live two");
    assert_eq!(project.text("live/key"), "password");
}

#[test]
fn nothing_is_renamed_or_linked_into_a_protected_path_of_the_host() {
    let project = Project::new(CODER);
    project.put(".env", "password");
    let shell = Shell::start(&project);
    shell.ok("echo planted > file; mkdir -p folder/workflows; cp file folder/workflows/ci.yml");

    shell.ok("cp file copy; mv copy .env");
    assert_eq!(project.text(".env"), "password");
    for (source, name, file) in
        [("file", ".mcp.json", ".mcp.json"), ("folder", ".github", ".github/workflows/ci.yml")]
    {
        for way in [format!("ln -s {source}"), format!("cp -r {source} copy; mv copy")] {
            assert_eq!(shell.ok(&format!("{way} {name}; cat {file}")), "planted\n");
            assert!(project.path(file).symlink_metadata().is_err(), "{way} {name}");
            shell.ok(&format!("rm -r {name}"));
        }
    }
    shell.run("LC_ALL=C ln file .mcp.json").expect(1, "cross-device");

    shell.ok("ln file hard; ln -s folder soft; mv file README.md; mv folder docs");
    assert_eq!(project.text("README.md"), "planted\n");
    assert_eq!(project.text("docs/workflows/ci.yml"), "planted\n");
}

#[test]
fn the_store_and_the_configuration_are_invisible() {
    let project = Project::new(CODER);
    let store = project.store();
    let state = project.path("../state").canonicalize().unwrap();
    let shell = Shell::start(&project);
    shell.refused(&format!("cat {}", store.display()));
    shell.refused(&format!("ls {}", state.display()));
    shell.refused("cat sharedos.toml");
    assert_eq!(shell.ok("find .. -type f"), "../project/README.md\n");
    let settings = project.text("sharedos.toml");
    assert_eq!(shell.ok("echo mine >> sharedos.toml; cat sharedos.toml"), "mine\n");
    assert_eq!(project.text("sharedos.toml"), settings);
    project.ok("audit verify");
}

#[test]
fn a_store_under_the_root_is_invisible_too() {
    let project = Project::new(&[]);
    project.put("data/notes", "harmless");
    let settings = project.text("sharedos.toml");
    let others: Vec<_> = settings.lines().filter(|line| !line.starts_with("store")).collect();
    project.put("sharedos.toml", format!("store = 'data/grants.db'\n{}", others.join("\n")));
    project.ok("trust --yes");
    for grant in CODER {
        project.ok(&format!("grant agent:a {grant}"));
    }
    assert!(project.path("data/grants.db").exists());

    let shell = Shell::start(&project);
    assert_eq!(shell.ok("echo more > data/more; ls -A data"), "more\nnotes\n");
    for file in ["grants.db", "grants.db-wal", "grants.db-journal"] {
        shell.refused(&format!("cat data/{file}"));
        shell.refused(&format!("echo >> data/{file}"));
    }
    shell.refused("mv data moved");
    project.ok("audit verify");
}

#[test]
fn thousands_of_refused_files_all_stay_refused() {
    let project = Project::new(CODER);
    for folder in 0..35 {
        project.put(&format!("{folder}/notes"), "harmless\n");
        for file in 0..100 {
            project.put(&format!("{folder}/.env.{file}"), "password\n");
        }
    }
    let shell = Shell::start(&project);
    let by_name = "for folder in $(seq 0 34); do
        cat $folder/notes $(seq -f $folder/.env.%g 0 99) 2> /dev/null || true; done";
    assert_eq!(shell.ok(by_name), "harmless\n".repeat(35));
    assert_eq!(shell.ok("grep -rh . [0-9]*"), "harmless\n".repeat(35));
}

#[test]
fn the_tables_take_one_string_for_a_list_and_values_as_people_type_them() {
    let project = Project::new(CODER);
    project.put("private/notes", "password");
    let tables = "[sandbox]\npass_env = 'BASE'\ndirect = 'target'\nread = '~/nothing'
        env = { CI = true, PORT = 3000, URL = '${BASE}/a', PATH = '${HOME}/bin:${PATH}' }
        [undo]\nskip = '@caches'
        [[deny]]\nname = 'private'\nactions = 'read'\nresources = 'files:/private'";
    project.configure(tables).expect(0, "Trusted");
    let mut command = confined(&project, &["sh"]);
    command.env("BASE", "http://h");
    let shell = Shell::of(command);
    assert_eq!(shell.ok("echo $CI $PORT $URL; cat README.md"), "true 3000 http://h/a\nhello\n");
    shell.ok("test ${PATH%%:*} = $HOME/bin; command -v sharedos");
    shell.refused("cat private/notes");
}
