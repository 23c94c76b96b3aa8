//! The sandbox's names and settings, which work on a machine that cannot confine.

use crate::project::*;

#[test]
fn a_grant_on_a_host_is_spelt_as_the_proxy_will_ask() {
    let project = Project::new(&["run shell:/"]);
    for resource in ["net:/", "net:/example.com", "net:/localhost/5432", "net:/::1/80"] {
        project.ok(&format!("grant agent:a connect {resource}"));
    }
    for (grant, remedy) in [
        ("connect net:/Example.COM", "write net:/example.com"),
        ("connect net:/example.com.", "write net:/example.com"),
        ("connect net:/example.com:443", "write net:/example.com/443"),
        ("connect net:/[::1]:80", "write net:/::1/80"),
        ("connect net:https://example.com/a", "write net:/example.com"),
        ("connect net:/example.com/https", "net:/example.com/443"),
        ("connect net:/example.com/0", "from 1 to 65535"),
        ("connect net:/example.com/443/a", "nothing lies below a host"),
        ("connect net:/*.example.com", "name each host"),
        ("read net:/example.com", "\"connect\""),
        ("run shell:/git", "nothing lies below shell:/"),
        ("call shell:/", "\"run\""),
    ] {
        project.run(&format!("grant agent:a {grant}")).expect(2, remedy);
    }
}

#[test]
fn rules_can_name_commands_servers_and_hosts() {
    let project = Project::new(&["connect net:/"]);
    let rules = "[[deny]]\nname = 'hosts'\nresources = ['net:/*.internal']\nactions = ['connect']\n\
                 [[deny]]\nname = 'programs'\ntools = ['shell.run', 'shell.server']\n\
                 namespaces = ['shell']\nresources = ['files:/private']";
    project.configure(rules).expect(0, "Trusted");
    project.ok("check connect net:/example.com/443 --as agent:a");
    project.run("check connect net:/db.internal/443 --as agent:a").expect(3, "the rule hosts");
    project.configure("[[deny]]\nname = 'x'\nresources = ['shell:/rm']").expect(2, "nothing lies");
}

#[test]
fn a_server_with_one_of_the_sandboxs_names_is_told_how_to_move() {
    for name in ["shell", "net"] {
        let project = Project::new(&[]);
        let ran = project.configure(&format!("[servers.{name}]\ncommand = 'true'"));
        ran.expect(2, "rename the server").expect(2, &format!("revoke each grant on {name}:/"));
    }
}
