//! Git remotes as resources. A fetch needs `fetch` on `remotes:/NAME`, and a push needs `push`,
//! `force` or `delete` on `remotes:/NAME/heads/BRANCH` or `remotes:/NAME/tags/TAG`.

use std::fmt;

use sharedos_ports::{Action, InvalidValue, Requirement, ResourceRef};

use crate::{CONNECT, Destination, Host};

/// The namespace of remotes.
pub const NAMESPACE: &str = "remotes";
/// The tool that rules see for a push. Nobody can call it.
pub const TOOL: &str = "remotes.push";
/// Reading all of a remote's branches and tags.
pub const FETCH: &str = "fetch";
/// Making a branch or a tag, or adding commits to a branch.
pub const PUSH: &str = "push";
/// Moving a tag, or moving a branch so that it loses commits.
pub const FORCE: &str = "force";
/// Removing a branch or a tag.
pub const DELETE: &str = "delete";
/// The actions that a push can need.
pub const CHANGES: [&str; 3] = [PUSH, FORCE, DELETE];
/// What can follow a remote's name in a path.
pub const KINDS: [&str; 2] = ["heads", "tags"];

/// Where a remote is: a URL for SSH or HTTPS, or for HTTP on the loopback.
///
/// ```
/// use sharedos_net::remotes::RemoteUrl;
///
/// let url = RemoteUrl::parse("git@github.com:acme/site.git").unwrap();
/// assert!(url.is_also_spelt("https://github.com/Acme/site"));
/// assert!(!url.is_also_spelt("https://github.com/ana/site"));
/// assert!(RemoteUrl::parse("ext::sh -c id").is_none());
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RemoteUrl {
    text: String,
    destination: Destination,
    /// In lower case, without `.git` and without a slash at either end.
    repository: String,
}

impl RemoteUrl {
    /// There is none for a folder, for another protocol, or for what git could take for an option.
    pub fn parse(text: &str) -> Option<Self> {
        let (port, (authority, path)) = match text.split_once("://") {
            Some(("https", rest)) => (443, rest.split_once('/')?),
            Some(("http", rest)) => (80, rest.split_once('/')?),
            Some(("ssh", rest)) => (22, rest.split_once('/')?),
            Some(_) => return None,
            None => (22, text.split_once(':').filter(|(_, path)| !path.starts_with(':'))?),
        };
        let host = authority.rsplit('@').next()?;
        let destination = Destination::parse(host, Some(port))?;
        let path = path.trim_matches('/');
        let is_sound = (port != 80 || destination.host.is_loopback())
            && !path.is_empty()
            && !text.contains(char::is_control)
            && !authority.contains(['/', '\\', '?', '#', ' '])
            && ![authority, host, path].iter().any(|part| part.starts_with('-'));
        let repository = path.strip_suffix(".git").unwrap_or(path).to_lowercase();
        is_sound.then(|| Self { text: text.to_owned(), destination, repository })
    }

    /// Whether `text` seems to name the same repository. A host without a dot is taken for a short
    /// name in git's or SSH's settings, which can also stand for the start of the path.
    pub fn is_also_spelt(&self, text: &str) -> bool {
        let Some(other) = Self::parse(text) else { return false };
        let is_short =
            |url: &Self| matches!(&url.destination.host, Host::Name(name) if !name.contains('.'));
        if is_short(self) || is_short(&other) {
            return format!("/{}", self.repository).ends_with(&format!("/{}", other.repository));
        }
        (&self.destination.host, &self.repository) == (&other.destination.host, &other.repository)
    }

    /// The connection that rules and labels see in each fetch and push.
    pub fn connection(&self) -> Result<Requirement, InvalidValue> {
        Ok(Requirement::new(self.destination.top()?, Action::literal(CONNECT)))
    }

    /// What a confined program needs for `action` on `resource`, which is this remote or one of its refs.
    pub fn requirement(
        &self,
        resource: ResourceRef,
        action: Action,
    ) -> Result<Requirement, InvalidValue> {
        let connection = self.connection()?;
        Ok(Requirement::new(resource, action)
            .also_judged_as(connection.resource, connection.action))
    }
}

impl fmt::Display for RemoteUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_names_its_host_and_port() {
        for (text, connection) in [
            ("git@GitHub.com:acme/site.git", "net:/github.com/22"),
            ("work:site", "net:/work/22"),
            ("ssh://git@example.com:2222/srv/site", "net:/example.com/2222"),
            ("https://ana@example.com/site", "net:/example.com/443"),
            ("http://localhost:8000/site", "net:/localhost/8000"),
        ] {
            let url = RemoteUrl::parse(text).unwrap();
            assert_eq!(url.connection().unwrap().resource.to_string(), connection);
        }
    }

    #[test]
    fn no_url_is_a_folder_a_command_or_an_option() {
        for text in [
            "/srv/site",
            "./a:b",
            "file:///srv/site",
            "ext::sh",
            "git://example.com/site",
            "http://example.com/site",
            "-oProxyCommand=id@example.com:site",
            "ssh://-oProxyCommand=id/site",
            "example.com:--upload-pack=id",
            "https://a.example#@b.example/site",
            "https://example.com/",
        ] {
            assert_eq!(RemoteUrl::parse(text), None, "{text}");
        }
    }
}
