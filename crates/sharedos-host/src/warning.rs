//! What did not stop an operation, but should reach a person.

use std::path::PathBuf;

use sharedos_admin::Error;
use sharedos_admin::text::{grant_command, list, no_backticks, shell_word, short_id};
use sharedos_clients::Client;
use sharedos_files::journal::Unapplied;
use sharedos_ports::{Action, Address, GrantId, Label, Namespace, ResourcePath, ResourceRef, View};

/// Something that the operator should know. It displays as one sentence, which can quote agents
/// and servers, so pass it through [`safe`](crate::text::safe) before it reaches a terminal.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// The store's id could not be written to the state folder.
    #[error("the loss of this store would go unnoticed: {0}")]
    StoreNotRemembered(Error),
    /// What an earlier command left in the journal could not be recorded.
    #[error("part of the record is still in the journal: {0}")]
    RecordBehind(Error),
    /// Instances that share no journal keep nothing to undo, and no drafts.
    #[error(
        "changes to files cannot be undone, and those to protected files are refused and not drafted, \
         since instances on PostgreSQL share no state folder; set `folder` in `[undo]` to one that they share"
    )]
    UndoIsOff,
    /// The rules judge a file by a protected name that leads to it.
    #[error("{name} leads to {resource}, so the rules judge it by that name too")]
    Alias {
        /// The file.
        resource: ResourceRef,
        /// The protected name.
        name: ResourceRef,
    },
    /// The database server was out of reach, so its store is made or checked on first use.
    #[error("the store was not checked: {0}")]
    StoreNotChecked(Error),
    /// A `[[grant]]` table allows nothing. The error gives its line and the reason.
    #[error("{0}")]
    StandingGrant(Error),
    /// A server was down while the configuration was trusted.
    #[error("{server} is down, so its tools were not checked: {trouble}")]
    ToolsNotChecked {
        /// The server.
        server: Namespace,
        /// Why it is down.
        trouble: String,
    },
    /// This server was down while one of its tools was granted.
    #[error("{0} is down, so the tool's name was not checked")]
    ToolNameNotChecked(Namespace),
    /// A server's `requires` table does not fit its tools.
    #[error("every tool of {server} is withheld, {reason}")]
    ServerWithheld {
        /// The server.
        server: Namespace,
        /// The mistake.
        reason: sharedos_mcp::Withheld,
    },
    /// A capability on this resource covers a server's tool whose arguments nothing checks.
    #[error(
        "a grant on {0} allows all that a tool there can do; \
         no rule on files applies to one without bindings in `requires`"
    )]
    UnboundTools(ResourceRef),
    /// This server has `sandbox = false`.
    #[error("the server {0} runs unconfined, and can do all that you can")]
    Unconfined(String),
    /// This confined server has been granted nothing, which may be as intended.
    #[error(
        "service:{0} holds no grant, so the server {0} has no file of the project and no network; \
         if it needs some, grant them, as by `{command}`",
        command = grant_command(format!("service:{}", .0), "@read", "files:/")
    )]
    ServerWithoutGrants(String),
    /// A server that is being added starts from a place that an agent may be able to write.
    #[error(
        "the server {server} may take its code from {}, where an agent could change it and take \
         the server's grants and secrets; name an installed program instead",
        .file.display()
    )]
    ServerUnderRoot {
        /// The server.
        server: String,
        /// Its program, what may be its script, or the folder in which it looks for packages.
        file: PathBuf,
    },
    /// This server's tools differ from those that were trusted.
    #[error("tools of {0} have changed, and are withheld until you run `sharedos trust`")]
    ToolsAwaitTrust(Namespace),
    /// A server behind the gateway does not get the values that the client has for it now.
    #[error("{server} does not get the values that your client has for it now: {reason}")]
    ValuesNotUpdated {
        /// The server.
        server: String,
        /// Why.
        reason: String,
    },
    /// `[sandbox]` passes on this key of a client's.
    #[error("every actor's commands get {0}; remove it from `pass_env` in [sandbox]")]
    KeyPassedToAll(String),
    /// This variable is the source of a secret, and a `pass_env` names it too.
    #[error(
        "{0} is a secret's source, and a `pass_env` still lets its value into the sandbox; \
         remove it there, and grant `use` on the secret instead"
    )]
    SecretIsPassed(String),
    /// This client's program is not on `PATH`.
    #[error("there is no `{0}` on your PATH yet; install it before you go on")]
    ClientNotInstalled(Client),
    /// The rule `git` keeps commands out of `.git`.
    #[error(
        "commands cannot use git; to let them, give the rule `git` \
         `except_tools = [\"shell.run\", \"shell.server\"]` and run `sharedos trust`"
    )]
    GitStaysClosed,
    /// The owner's git signs commits, and git in the sandbox has no key.
    #[error(
        "you sign your commits, but an agent's are not signed, since it could then sign anything as you; \
         if a remote requires signatures, sign them outside the sandbox with `git rebase --force-rebase --gpg-sign`"
    )]
    CommitsAreNotSigned,
    /// This remote of the repository cannot be one of the configuration's.
    #[error("the remote {0} is left out, since it needs a plain name and a URL for SSH or HTTPS")]
    RemoteLeftOut(String),
    /// This remote's URL has a password or a token, which the configuration does not get.
    #[error(
        "the password or token in the URL of {0} is left out; put it in a credential helper, or agents \
         cannot log in there"
    )]
    CredentialInRemoteUrl(String),
    /// This folder of the project is bound into the sandbox as it is.
    #[error("files:{0} is direct, so rules and the record do not see what programs do inside it")]
    DirectFolder(ResourcePath),
    /// A capability could allow nothing here, or not what it seems to.
    #[error("{0}")]
    MisleadingCapability(String),
    /// A request has no capability.
    #[error("it names nothing that an approval could grant")]
    NothingToGrant,
    /// The journal cannot give the drafts that a request offers.
    #[error("{0}")]
    DraftsNotShown(Error),
    /// The session no longer has at this path what its request offers.
    #[error("the agent has changed its draft of {} since; an approval applies what is shown", quoted(.0))]
    DraftHasChanged(String),
    /// The draft at this path cannot be written to the host.
    #[error("{} {}", quoted(.path), match .reason {
        Unapplied::ChangedSince => "has been changed since it was drafted, and stays as it is".into(),
        Unapplied::Hidden => "holds what the agent may not read, and is never replaced".into(),
        Unapplied::NotShown => "is too large to show, so it is applied only if you name it, as in `sharedos approve ID -- PATH`".into(),
        Unapplied::Failed(error) => format!("cannot be written: {}", no_backticks(error)),
    })]
    DraftUnapplied {
        /// From the root.
        path: String,
        /// Why.
        reason: Unapplied,
    },
    /// A command is writing the rejected draft at this path.
    #[error("a command is still writing its draft of {}, which will be offered again", quoted(.0))]
    DraftInUse(String),
    /// Rejected drafts could not be taken out of git's index.
    #[error("the drafts may still be staged, so look at `git status`: {0}")]
    StillStaged(Error),
    /// An agent chose a request's needs itself.
    #[error(
        "it names no call, so an approval allows any call within what it asks, whatever it says"
    )]
    NoCallNamed,
    /// An approval only allows a call, and nothing holds this one any longer.
    #[error("the agent is not waiting for this answer, so it must send the call again")]
    NotAwaited,
    /// An approved command takes the waiver of this rule with it.
    #[error("the rule {0} is also lifted for the files and hosts that this command uses")]
    LiftedForTheCommand(Label),
    /// A new actor's name is one letter from a known one.
    #[error("{typed} is new here, and one letter from {known}; did you mean that?")]
    NearlyKnownActor {
        /// The new name.
        typed: Address,
        /// The one that has held a grant.
        known: Address,
    },
    /// A request covers every resource of this namespace.
    #[error("it asks for everything in {0}:/")]
    WholeNamespace(Namespace),
    /// A request has the action `*` on this resource.
    #[error("it asks for every action on {}", no_backticks(.0))]
    EveryAction(ResourceRef),
    /// A grant has an amount, and calls on this namespace state none.
    #[error(
        "calls on {0}:/ state no amount, so none can use a grant that has one; \
         bind an `amount` in a server's `requires`, or limit their number with --uses"
    )]
    NoAmountStated(Namespace),
    /// A grant on `net:` tests arguments.
    #[error(
        "a connection has no arguments, and nor has a `get`, so none can use a grant with --if-arguments"
    )]
    ConnectionsHaveNoArguments,
    /// A new grant has a view, and this one of the same holder has none.
    #[error(
        "the holder's grant {} has no view, and wins where both apply; \
         until it is revoked, the view hides nothing there",
        short_id(.0.as_str())
    )]
    ViewUndoneBy(GrantId),
    /// A new grant has a view, and this one of the same holder has another.
    #[error(
        "the holder's grant {} has another view, and a call gets only one of the two; \
         to change a view, revoke the grant that has it",
        short_id(.0.as_str())
    )]
    ViewsDoNotAddUp(GrantId),
    /// A new grant or an approval shows fields that a view of the same holder hides.
    #[error(
        "it discloses more than the holder's grant {}, which shows only {}",
        short_id(.grant.as_str()),
        shell_word(.view)
    )]
    DisclosesMore {
        /// The grant that has the view.
        grant: GrantId,
        /// The view.
        view: View,
    },
    /// A rule that asks applies to a grant that does not waive it.
    #[error(
        "the rule {:?} can ask for an approval of {action} on {resource}; \
         a grant with `--waive {}` needs none",
        .rule.as_str(),
        shell_word(.rule)
    )]
    AskedAboutByPolicy {
        /// What is granted.
        action: Action,
        /// What it is granted on.
        resource: ResourceRef,
        /// The rule's name.
        rule: Label,
    },
    /// A rule overrides a grant in a session that has some labels.
    #[error(
        "the rule {:?} can refuse {} in a session that is labelled {}, \
         until `sharedos sessions clear`",
        list(.rule, ""),
        access(.action, .resource),
        list(.after, " and ")
    )]
    RefusedAfterLabels {
        /// What was asked to be done.
        action: Action,
        /// What it would be done to.
        resource: ResourceRef,
        /// The rule's name.
        rule: Option<Label>,
        /// The labels.
        after: Vec<Label>,
    },
    /// A rule would override a grant, or one that a request asks for.
    #[error(
        "policy would refuse {} anyway, by the rule {:?}",
        access(.action, .resource),
        list(.rule, "")
    )]
    RefusedByPolicy {
        /// What was asked to be done.
        action: Action,
        /// What it would be done to.
        resource: ResourceRef,
        /// The rule's name.
        rule: Option<Label>,
    },
}

impl From<(String, Unapplied)> for Warning {
    fn from((path, reason): (String, Unapplied)) -> Self {
        Self::DraftUnapplied { path, reason }
    }
}

/// A path that an agent chose.
fn quoted(path: &str) -> String {
    no_backticks(format_args!("{path:?}"))
}

fn access(action: &Action, resource: &ResourceRef) -> String {
    no_backticks(format_args!("{action} on {resource}"))
}
