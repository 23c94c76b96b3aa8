//! Git has those of the owner's settings that change what is committed or checked out.

use crate::git::{outside, repository};
use crate::project::*;
use crate::shell::*;

/// A repository whose owner has run `script`, in which `$MINE` is a folder outside the project.
fn set_up_by(script: &str) -> Project {
    let project = repository();
    outside(&project, &format!("mkdir ../mine; MINE=$(realpath ../mine)\n{script}"));
    project
}

#[test]
fn line_ends_attributes_templates_and_aliases_are_the_owners() {
    let project = set_up_by(
        r#"echo '*.id ident' > $MINE/attributes; echo 'Say why' > $MINE/message
        git config -f $MINE/included core.autocrlf true
        git config --global include.path $MINE/included
        git config --global core.attributesFile $MINE/attributes
        git config --global commit.template $MINE/message
        git config --global init.defaultBranch first
        git config --global alias.save 'commit -qm "a \"save\""'"#,
    );
    let shell = Shell::start(&project);
    shell.ok(r"printf 'a\r\n' > dos; echo '$Id$' > a.id; git add .; git save");
    assert_eq!(outside(&project, "git log -1 --format=%s; git show :dos"), "a \"save\"\na\n");
    shell.ok("rm dos a.id; git checkout .");
    assert_eq!(project.text("dos"), "a\r\n");
    assert!(project.text("a.id").starts_with("$Id: "));

    shell.run("GIT_EDITOR=cat git commit --allow-empty").expect(1, "Say why");
    assert_eq!(shell.ok("git init -q ~/new; git -C ~/new branch --show-current"), "first\n");
    shell.refused("cat ../mine/included");
}

#[test]
fn the_systems_settings_count_below_the_users() {
    let project = set_up_by(
        "git config -f $MINE/system alias.one system; git config -f $MINE/system alias.two system
        git config --global alias.two user",
    );
    let mut command =
        confined(&project, &["sh", "-c", "git config alias.one; git config alias.two"]);
    command.env("GIT_CONFIG_SYSTEM", project.path("../mine/system"));
    assert_eq!(Ran::of(&mut command).expect(0, "").out, "system\nuser\n");
}

#[test]
fn no_credential_is_passed_on_and_nothing_is_signed() {
    let project = set_up_by(
        "git config --global credential.helper '!echo password=hunter2'
        git config --global http.extraHeader 'Authorization: Bearer hunter2'
        git config --global url.https://ana:hunter2@example.org/.insteadOf https://example.org/
        git config --global alias.up 'push https://ana:hunter2@example.org/app'
        git config --global alias.ask '!curl -H \"Authorization: Bearer hunter2\" example.org'
        git config --global user.signingKey hunter2; git config --global commit.gpgSign true",
    );
    let shell = Shell::start(&project);
    let seen = shell.ok("git config --list; cat $GIT_CONFIG_SYSTEM");
    assert!(seen.contains("ana@example.org") && !seen.contains("hunter2"), "{seen}");
    shell.ok("git commit --allow-empty -m unsigned");
}

#[test]
fn a_global_hook_runs_and_cannot_be_changed() {
    let project = set_up_by(
        r#"mkdir -p $MINE/hooks/.git; echo token > $MINE/hooks/.git/config
        echo LEAK > $MINE/hooks/patterns; echo private > $MINE/beside
        printf '#!/bin/sh\n! git diff --cached | grep -f "$(dirname $0)/patterns"' > $MINE/scan
        chmod +x $MINE/scan; ln -s ../scan $MINE/hooks/pre-commit
        git config --global core.hooksPath $MINE/hooks"#,
    );
    let shell = Shell::start(&project);
    shell.run("echo LEAK >> README.md; git commit -am leak").expect(1, "+LEAK");
    shell.ok("echo fine > README.md; git commit -am fine");
    assert_eq!(outside(&project, "git log --format=%s"), "fine\nfirst\n");
    shell.refused("echo > ../mine/hooks/pre-commit");
    shell.refused("cat ../mine/hooks/.git/config");
    shell.refused("cat ../mine/beside");
}

#[test]
fn a_file_of_the_project_cannot_name_one_of_the_machine() {
    let project = set_up_by(
        "echo private > $MINE/key; ln -s $MINE/key link
        git config -f planted core.excludesFile $MINE/key
        git config --global include.path $PWD/planted
        git config --global commit.template $PWD/link",
    );
    Shell::start(&project).refused("cat ../mine/key");
}

#[test]
fn a_merge_driver_and_a_filter_work_and_a_failing_filter_stores_nothing() {
    let project = set_up_by(
        r"printf 'notes merge=both\n*.up filter=upper\n*.enc filter=cipher\n' > .gitattributes
        git config --global merge.both.driver 'cat %B >> %A'
        git config --global filter.upper.clean 'tr a-z A-Z'
        git config filter.cipher.clean $MINE/encrypt
        echo base > notes; git add .; git commit -m base
        git switch -c side; echo side > notes; git commit -am side
        git switch main; echo main > notes; git commit -am main",
    );
    let shell = Shell::start(&project);
    shell.ok("git merge --no-edit side; echo text > a.up; git add a.up; rm a.up; git checkout .");
    assert_eq!(outside(&project, "cat notes a.up"), "main\nside\nTEXT\n");
    shell.run("echo plain > a.enc; git add a.enc").expect(128, "cipher");
    assert_eq!(outside(&project, "git ls-files a.enc"), "");
}

#[test]
#[cfg(feature = "peers")]
fn a_large_file_is_committed_as_a_pointer_and_comes_back_whole() {
    let project = set_up_by(
        "git lfs install; git lfs track '*.bin'; echo old > a.bin; git add .; git commit -m old
        git switch -c unfetched; echo absent > a.bin; git commit -am absent; git switch main
        rm $(grep -rl absent .git/lfs/objects)",
    );
    let shell = Shell::start(&project);
    assert_eq!(shell.ok("git switch -qc topic; echo new > a.bin; git commit -qam new"), "");
    assert!(outside(&project, "git show HEAD:a.bin").contains("oid sha256:"));
    assert_eq!(shell.ok("git switch -q main; cat a.bin"), "old\n");
    assert_eq!(shell.ok("git switch -q topic; git status --short"), "");
    assert_eq!(outside(&project, "git lfs fsck >&2; git status --short; cat a.bin"), "new\n");

    shell.ok("git switch unfetched; grep oid a.bin");
    assert_eq!(outside(&project, "git branch --show-current; git status --short"), "unfetched\n");
}

#[test]
#[cfg(feature = "peers")]
fn without_its_key_git_crypt_says_so_and_commits_no_plain_text() {
    let project = set_up_by(
        "git-crypt init; echo '*.enc filter=git-crypt' > .gitattributes; echo old > a.enc
        touch -t 202001010000 a.enc; git add .; git commit -m encrypted",
    );
    let shell = Shell::start(&project);
    shell.ok("echo more >> README.md; git commit -am ordinary");
    shell.run("echo plain > a.enc; git commit -am plain").expect(128, "whose key is hidden");
    assert_eq!(outside(&project, "git log -1 --format=%s; git diff --cached"), "ordinary\n");
}

#[test]
fn a_global_hook_that_links_into_the_project_runs_unless_its_target_is_hidden() {
    let project = set_up_by(
        r"printf '#!/bin/sh\necho checked\n' > check; chmod +x check; echo canary > .env
        ln -s $PWD/check $MINE/pre-commit; ln -s $PWD/.env $MINE/values
        git config --global core.hooksPath $MINE",
    );
    let shell = Shell::start(&project);
    assert!(shell.ok("git commit --allow-empty -m second 2>&1").contains("checked"));
    shell.refused("cat ../mine/values");
}
