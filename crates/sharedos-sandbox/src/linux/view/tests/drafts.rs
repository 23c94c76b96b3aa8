//! What only drafting rules refuse goes to a draft, and the host's file is untouched.

use sharedos_files::journal::{DraftKind, Drafts};
use xtask::eventually;

use super::git::repository;
use super::{EVERYTHING, Project, shell};

const CI: &str = ".github/workflows/ci.yml";
const WITH_CI: &str = "mkdir -p .github/workflows; echo old >.github/workflows/ci.yml";
const FINGERPRINT: &str = "find . -name .git -prune -o -type f -exec cksum {} + | sort";

fn listed(drafts: &Drafts) -> Vec<(String, DraftKind)> {
    drafts.list().unwrap().into_iter().map(|draft| (draft.path, draft.kind)).collect()
}

#[test]
fn each_way_of_changing_a_protected_file_changes_only_the_draft() {
    for (change, outcome) in [
        ("echo new >$f; cat $f", "new"),
        ("echo new >>$f; cat $f | xargs", "old new"),
        ("sed -i s/old/new/ $f; cat $f", "new"),
        ("echo new >t; mv t $f; cat $f", "new"),
        ("echo new >t; mv t $f; echo more >>$f; cat $f | xargs", "new more"),
        ("truncate -s 1 $f; cat $f", "o"),
        ("chmod 755 $f; stat -c %a $f", "755"),
        ("rm $f; ls -A .github/workflows", ""),
        ("rm $f; echo new >$f; cat $f", "new"),
        ("ln -sf elsewhere $f; readlink $f", "elsewhere"),
        ("mv $f $f.off; ls .github/workflows", "ci.yml.off"),
        ("rm -r .github; ls -A", ""),
        ("rm -r .github; mkdir -p .github/workflows; ls -A .github/workflows", ""),
        ("rm -r .github/workflows; echo new >.github/workflows; cat .github/workflows", "new"),
        ("rm $f; mkdir $f; echo new >$f/inner; cat $f/inner", "new"),
    ] {
        let (project, drafts) = Project::new(WITH_CI, EVERYTHING).with_drafts();
        let before = project.on_host(FINGERPRINT);
        assert_eq!(project.allows(&format!("f={CI}; cat $f >/dev/null; {change}")), outcome);
        assert_eq!(project.on_host(FINGERPRINT), before, "{change}");
        assert!(!listed(&drafts).is_empty(), "{change}");
        assert!(project.refusals().is_empty(), "{change}: {:?}", project.refusals());
    }
}

#[test]
fn a_rule_that_does_not_draft_and_a_missing_grant_still_refuse() {
    let setup = format!("{WITH_CI}; mkdir migrations src; touch migrations/1 migrations/.exrc");
    let (project, drafts) = Project::new(&setup, EVERYTHING).with_drafts();
    project.refuses("echo new >migrations/1");
    project.refuses("echo new >migrations/.exrc");
    assert_eq!(listed(&drafts), []);

    let (project, drafts) =
        Project::new(&setup, &[("files:/", &["read", "list"]), ("files:/src", &["*"])])
            .with_drafts();
    project.refuses(&format!("echo new >{CI}"));
    project.allows("echo new >src/.exrc");
    assert_eq!(listed(&drafts), [("src/.exrc".into(), DraftKind::File)]);
}

#[test]
fn a_draft_at_a_hidden_name_starts_from_nothing() {
    let setup = "mkdir .ssh; echo secret | tee .env .ssh/key";
    let (project, drafts) = Project::new(setup, EVERYTHING).with_drafts();
    assert_eq!(project.allows("echo mine >>.env; cat .env"), "mine");
    assert_eq!(project.allows("mkdir .ssh; echo mine >.ssh/own; ls .ssh"), "own");
    project.hides(".ssh/key");
    assert!(drafts.list().unwrap().iter().all(|draft| draft.is_hidden));

    assert_eq!(project.allows("mv .env plain; rm -r .ssh; cat plain; ls -A").trim(), "mine\nplain");
    assert_eq!(listed(&drafts), []);
    assert_eq!(project.on_host("cat .env .ssh/key plain | xargs"), "secret secret mine");
}

#[test]
fn git_ignores_a_draft_at_a_hidden_name_but_not_at_a_protected_one() {
    let (project, _) = repository("true").with_drafts();
    let status = project.allows("echo mine | tee .env .exrc >/dev/null; git status --short");
    assert_eq!(status, "?? .exrc");

    let status = "echo .exrc >>.git/info/exclude; echo mine >.env.local; git status --short";
    assert_eq!(project.allows(status), "");
    assert_eq!(project.on_host("grep -v '^#' .git/info/exclude"), ".exrc");
}

#[test]
fn a_tracked_hidden_file_is_drafted_from_what_git_has() {
    let (project, _) = repository("echo committed | tee .env host.toml").with_drafts();
    project.on_host("echo secret | tee .env host.toml");
    for name in [".env", "host.toml"] {
        let seen = project.allows(&format!("echo more >>{name}; cat {name} | xargs"));
        assert_eq!(seen, "committed more");
        project.allows(&format!("rm {name}"));
        project.hides(name);
        assert_eq!(project.on_host(&format!("cat {name}")), "secret");
    }
}

#[test]
fn a_draft_that_is_dropped_uncovers_the_hosts_file() {
    let (project, drafts) = Project::new(WITH_CI, EVERYTHING).with_drafts();
    project.allows(&format!("echo new >{CI}; touch .exrc; ls -A"));
    eventually!(drafts.try_take(CI).unwrap().is_some());
    drafts.discard(CI).unwrap();
    drafts.discard(".exrc").unwrap();
    assert_eq!(project.allows(&format!("cat {CI}")), "old");
    eventually!(shell(&project.seen(""), "ls -A").unwrap() == ".github");
}

#[test]
fn a_draft_that_is_open_for_writing_cannot_be_taken() {
    let (project, drafts) = Project::new(WITH_CI, EVERYTHING).with_drafts();
    let file = std::fs::File::create(project.seen(CI)).unwrap();
    assert!(drafts.try_take(CI).unwrap().is_none());
    drop(file);
    eventually!(drafts.try_take(CI).unwrap().is_some());
}

#[test]
fn drafts_outlast_a_folder_that_the_host_removes() {
    let (project, _) = Project::new("true", EVERYTHING).with_drafts();
    project.allows(&format!("mkdir -p .github/workflows; echo new >{CI}"));
    project.on_host("rmdir -p .github/workflows");
    eventually!(shell(&project.seen(""), &format!("cat {CI}")).is_ok_and(|it| it == "new"));
}

#[test]
fn a_folder_with_protected_files_moves_by_parts() {
    let setup = format!("{WITH_CI}; echo 1 >.github/README");
    let (project, drafts) = Project::new(&setup, EVERYTHING).with_drafts();
    let seen =
        project.allows("perl -e 'rename \".github\", \"old\" or die'; find . -type f | sort");
    assert_eq!(seen, "./old/README\n./old/workflows/ci.yml");
    assert_eq!(project.on_host(&format!("cat {CI} old/README | xargs")), "old 1");

    project.allows("mkdir new; echo hook >new/pre-commit; mv new .husky");
    assert_eq!(project.on_host("ls -A .husky"), "");
    assert_eq!(drafts.get(".husky/pre-commit").unwrap().unwrap().moved_from, None);
    project.allows("mv old/README .exrc");
    assert_eq!(drafts.get(".exrc").unwrap().unwrap().moved_from.unwrap(), "old/README");
}

#[test]
fn a_folder_with_a_hidden_file_moves_only_if_that_stays_hidden() {
    let setup =
        "mkdir -p app/.ssh vault node_modules/p; echo s | tee app/.env app/.ssh/k vault/plans";
    let project = Project::new(setup, EVERYTHING);
    project.refuses("mv app node_modules/p/app");
    project.refuses("mkdir build; mv app build/app");
    project.refuses("mv vault elsewhere");
    project.on_host("mkdir linked; ln -s ../vault/plans linked/.env");
    project.refuses("mv linked elsewhere");
    project.allows("mv app web");
    project.hides("web/.env");
    assert_eq!(project.on_host("cat web/.env web/.ssh/k | xargs"), "s s");
}

#[test]
fn a_folder_with_hidden_and_protected_files_moves_unless_one_cannot_be_copied() {
    let setup = "mkdir app; echo old | tee app/.npmrc app/.exrc app/code";
    let (project, _) = repository(setup).with_drafts();
    project.on_host("echo secret >app/.env");
    let rename = "perl -e 'rename \"app\", \"web\" or die $!'";
    project.fails(&format!("exec 3>>app/code; {rename}"), "cross-device");
    assert_eq!(project.on_host("ls | xargs"), "a app");

    assert_eq!(
        project.allows("git mv app web; ls -A . web | xargs"),
        ".: .git a web web: .exrc .npmrc code"
    );
    assert_eq!(project.on_host("ls -A app web | xargs"), "app: .exrc web: .env .npmrc code");
}

#[test]
fn a_repository_moves_whole_with_its_settings() {
    let setup = format!("git init -q owners; cd owners; git config a.b owners; {WITH_CI}");
    let (project, _) = Project::new(&setup, EVERYTHING).with_drafts();
    project.allows("git init -q own; git -C own config a.b own; mv own x; mv owners y");
    assert_eq!(project.allows("git -C x config a.b; git -C y config a.b"), "own\nowners");
    assert_eq!(project.on_host(&format!("git -C y config a.b; cat y/{CI}")), "owners\nold");
    project.on_host("test ! -e x/.git/config");
    project.refuses("mv y/.git y/plain");
    project.on_host("git -C y status");
}

#[test]
fn in_git_only_its_programs_are_drafted() {
    let (project, _) = repository("true").with_drafts();
    project.allows("git config alias.x '!true'; git x; echo true >.git/hooks/pre-commit");
    project.allows("chmod 0 .git/hooks; mkdir .git/hooks/pre-push .git/gitdir");
    project.on_host("test ! -e .git/hooks/pre-push; test ! -e .git/gitdir");
    project.refuses("git branch fix/host.pem");
    project.on_host("! git config alias.x; test ! -e .git/hooks/pre-commit");
    assert_eq!(project.on_host("stat -c %A .git/hooks | cut -c-4"), "drwx");
}
