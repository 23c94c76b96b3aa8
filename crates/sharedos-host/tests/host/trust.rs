//! How far one trust reaches: to other layouts of the file, and to linked worktrees.

use sharedos_host::{ErrorKind, Project};

use crate::folder::{Folder, READ, reads, trust};

async fn assert_untrusted(project: &Project, cause: &str) {
    let error = project.open().await.unwrap_err();
    assert!(error.kind() == ErrorKind::Untrusted && error.to_string().contains(cause), "{error}");
}

#[tokio::test]
async fn comments_and_layout_need_no_new_trust_and_a_value_does() {
    let folder = Folder::new();
    let project = folder.project();
    folder.configure(READ).await.unwrap();
    let text = folder.text("sharedos.toml");
    let respelled = text.replace("root = '.'", "root=\".\" # here").replace('\n', "\r\n");
    folder.put("sharedos.toml", &format!("\u{feff}# Ours.\r\n{respelled}"));
    assert!(reads(&project, "README.md", "hello").await);
    assert!(!trust(&project).await.unwrap().changed);

    folder.put("sharedos.toml", &text.replace("files:/", "files:/x"));
    assert_untrusted(&project, "has changed").await;
}

#[cfg(feature = "peers")]
mod worktrees {
    use sharedos_host::EventFilter;

    use super::*;

    /// The main checkout, and the project in a worktree that is linked to it.
    async fn with_a_worktree(tables: &str) -> (Folder, Project) {
        let folder = Folder::new();
        folder.put("server.sh", "exit 0");
        folder.configure(&format!("{READ}{tables}")).await.unwrap();
        folder.sh("git init; git add .; git commit -m first; git worktree add ../linked");
        let linked = folder.project_at("../linked/sharedos.toml");
        (folder, linked)
    }

    #[tokio::test]
    async fn a_linked_worktree_shares_the_trust_and_the_store_and_has_its_own_root() {
        let (folder, linked) = with_a_worktree("").await;
        folder.put("../linked/README.md", "in the worktree");
        assert!(reads(&linked, "README.md", "in the worktree").await);
        let main = folder.project().open().await.unwrap();
        let log = main.log_page(&EventFilter::default(), None, 1).await.unwrap();
        assert_eq!(log.entries[0].tool, "files.read".parse().ok());
        main.revoke_all_of(&"agent:a".parse().unwrap()).await.unwrap();
        assert!(!reads(&linked, "README.md", "in the worktree").await);

        let text = folder.text("sharedos.toml");
        folder.put("../linked/sharedos.toml", &format!("actor = 'agent:b'\n{text}"));
        assert_untrusted(&linked, "has changed").await;
        let trusted = trust(&linked).await.unwrap();
        assert!(trusted.changed && trusted.store == main.settings().store);
    }

    #[tokio::test]
    async fn a_worktree_needs_its_own_trust_for_a_program_that_lies_in_it() {
        let server = "[servers.own]\ncommand = 'sh'\nargs = ['server.sh']\nsandbox = false";
        let (folder, linked) = with_a_worktree(server).await;
        assert!(reads(&folder.project(), "README.md", "hello").await);
        assert_untrusted(&linked, "lies in this worktree").await;
        trust(&linked).await.unwrap();
        assert!(reads(&linked, "README.md", "hello").await);
    }

    #[tokio::test]
    async fn a_folder_that_only_claims_to_be_a_worktree_is_not_trusted() {
        let (folder, _) = with_a_worktree("").await;
        for file in [".git", "sharedos.toml", "README.md"] {
            folder.put(&format!("../other/{file}"), &folder.text(&format!("../linked/{file}")));
        }
        assert_untrusted(&folder.project_at("../other/sharedos.toml"), "not trusted yet").await;
    }
}
