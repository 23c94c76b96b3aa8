//! What trusting `[[grant]]` tables does to the store.

use sharedos_host::{ErrorKind, Result, Trusted};

use crate::folder::{Folder, READ, reads, trust};

#[track_caller]
fn assert_warns(trusted: Result<Trusted>, text: &str) {
    let warnings = trusted.unwrap().warnings;
    assert!(warnings.iter().any(|warning| warning.to_string().contains(text)), "{warnings:?}");
}

#[tokio::test]
async fn no_spelling_revives_a_grant_or_refills_it() {
    let folder = Folder::new();
    let project = folder.project();
    folder.put("other", "more");
    let first = "[[grant]]\nto = 'agent:a'\nactions = 'read,stat'\n\
        resources = 'files:/README.md'\nuses = 1\nfor = '1h'\n";
    let respelled = "[[grant]]\nfor = '60m'\nuses = 1\nexact = false\nto = [' agent:a']\n\
        actions = ['stat', 'read']\nresources = ['files:/other', 'files:./README.md/']\n";
    folder.configure(first).await.unwrap();
    assert!(reads(&project, "README.md", "hello").await);
    assert_warns(folder.configure(respelled).await, "files:/README.md is spent");
    assert!(!reads(&project, "README.md", "hello").await);
    assert!(reads(&project, "other", "more").await);

    folder.configure(READ).await.unwrap();
    let host = project.open().await.unwrap();
    host.revoke_all_of(&"agent:a".parse().unwrap()).await.unwrap();
    host.close().await;
    assert_warns(
        folder.configure(&format!("actor = 'agent:a'\n{READ}{READ}")).await,
        "was revoked",
    );
    assert!(!reads(&project, "README.md", "hello").await);

    assert_warns(
        folder.configure(&format!("{READ}until = 2020-01-01T00:00:00Z")).await,
        "has expired",
    );
    assert!(!reads(&project, "README.md", "hello").await);
    folder.configure(&format!("{READ}until = '2999-01-01T00:00:00Z'")).await.unwrap();
    assert!(reads(&project, "README.md", "hello").await);
}

#[tokio::test]
async fn a_mistake_names_its_line_and_issues_nothing() {
    let folder = Folder::new();
    folder.configure("").await.unwrap();
    let host = folder.project().open().await.unwrap();
    for (table, complaint) in [
        (READ.replace("agent:a", "a"), "line 7: "),
        (READ.replace("@read", "raed"), "line 6: on files:/"),
        (READ.replace("'files:/'", "[]"), "line 9: the list is empty"),
        (READ.replace("'files:/'", "3"), "line 9: write a string"),
        (READ.replace("files:/", "files:/*.rs"), "line 6: a grant takes no pattern"),
        (format!("{READ}use = 1"), "the nearest is `uses`"),
        (format!("{READ}for = 'soon'"), "line 10: write a length"),
        (format!("{READ}per = '1d'"), "line 6: `per` needs"),
        (format!("{READ}waive = 'none'"), "line 6: "),
        (format!("{READ}from = 'ffff'"), "line 6: "),
    ] {
        let error = folder.configure(&format!("{READ}{table}")).await.unwrap_err();
        assert!(error.to_string().contains(complaint), "{error}");
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(host.grants().await.unwrap().is_empty());
    }
}

#[tokio::test]
async fn configurations_on_one_store_keep_their_own_grants() {
    let folder = Folder::new();
    let start = "store = 'shared.db'\nfiles.root = '../project'\n";
    folder.put("../etc/one.toml", &format!("{start}{READ}"));
    let [one, two, moved] =
        ["one", "two", "moved"].map(|name| folder.project_at(&format!("../etc/{name}.toml")));
    assert!(!reads(&one, "README.md", "hello").await);
    trust(&one).await.unwrap();
    assert!(reads(&one, "README.md", "hello").await);

    for tables in ["", READ, ""] {
        folder.put("../etc/two.toml", &format!("{start}{tables}"));
        trust(&two).await.unwrap();
        assert!(reads(&one, "README.md", "hello").await);
    }

    // One that is moved is still the same one.
    std::fs::rename(one.file(), moved.file()).unwrap();
    assert!(trust(&moved).await.unwrap().standing.issued.is_empty());
    folder.put("../etc/moved.toml", start);
    assert_eq!(trust(&moved).await.unwrap().standing.revoked.len(), 1);
}
