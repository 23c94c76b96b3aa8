//! What is shown of git's settings, as real git reads it.

use std::process::Command;

use sharedos_files::without_git_credentials;

fn listed(config: &[u8]) -> Option<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config).unwrap();
    let git = Command::new("git").args(["config", "--list", "--file"]).arg(file.path()).output();
    git.ok().filter(|git| git.status.success()).map(|git| String::from_utf8(git.stdout).unwrap())
}

#[test]
fn settings_without_credentials_are_left_alone() {
    let config = "[core]\n\tbare = false\n\taskPass = /bin/ask\n\tsymlinks\n\
        [remote \"origin\"]\n\turl = git@example.com:a/b.git\n\tpushurl = ssh://git@[::1]:22/b\n\
        \turl = https://ana@example.com:8443/@scope/b?ref=main\n\
        [credential]\n\thelper = store\n[user]\n\tsigningkey = ABCD1234\n\
        [alias]\n\tpass = commit --no-verify\n[branch \"npm_config_registry_url\"]\n\tremote = a\n";
    assert_eq!(without_git_credentials(config.as_bytes()), None);
}

#[test]
fn credentials_go_and_the_rest_stays() {
    let token = format!("ghp_{}", "s3cr3t".repeat(6));
    for (config, expected) in [
        ("[remote \"o\"]\nurl = https://ana:s3cr3t@h/r", "remote.o.url=https://ana@h/r\n"),
        ("[remote \"o\"]\nurl = https://ana:s3/cr3t@h/r", "remote.o.url=https://ana@h/r\n"),
        ("[remote \"o\"]\nurl = https://a:s3@cr3t@h/r", "remote.o.url=https://a@h/r\n"),
        ("[remote \"o\"]\r\nurl = \"https://a:s3\\\r\ncr3t\"@h\r\n", "remote.o.url=https://a@h\n"),
        ("[remote \"o\"]\nurl = https://TOKEN@h/r", "remote.o.url=https://h/r\n"),
        ("[remote \"o\"]\nurl = https://s3cr3t:x-oauth-basic@h", "remote.o.url=https://h\n"),
        ("[lfs]\nurl = https://h/r?a=1&private_token=s3cr3t", "lfs.url=https://h/r?a=1\n"),
        ("[alias]\nup = !get https://h?token=s3cr3t -o f", "alias.up=!get https://h -o f\n"),
        ("[url \"https://TOKEN@h/\"]\ninsteadOf = h:", "url.https://h/.insteadof=h:\n"),
        ("[http \"https://h/\"]\nextraHeader = X: s3cr3t\na = b", "http.https://h/.a=b\n"),
        ("[http]\nproxy = ana:s3cr3t@h:3128", "http.proxy=ana@h:3128\n"),
        ("[credential]\nhelper = \"!f() { echo s3cr3t; }; f\"", ""),
        ("\u{feff}[sendemail] smtpPass = s3cr3t\n[a]b", "a.b\n"),
        ("[core]\nsshCommand = sshpass -p s3cr3t ssh", ""),
        ("[alias]\nup = !upload TOKEN\nst = status", "alias.st=status\n"),
        ("# s3cr3t\n[a]\nb = c ; s3cr3t\n#url = https://a:s3cr3t@h", "a.b=c\n"),
    ] {
        let shown = without_git_credentials(config.replace("TOKEN", &token).as_bytes()).unwrap();
        assert!(!String::from_utf8_lossy(&shown).contains("cr3t"), "{config}");
        assert_eq!(listed(&shown).as_deref(), Some(expected), "{config}");
        assert_eq!(without_git_credentials(&shown), None, "{config}");
    }
}

#[test]
fn nothing_is_shown_of_text_that_cannot_be_parsed() {
    let shown = without_git_credentials(b"[remote \"o\"\nurl = https://a:s3cr3t@h").unwrap();
    assert!(!String::from_utf8_lossy(&shown).contains("s3cr3t"));
    assert_eq!(listed(&shown), None);
}
