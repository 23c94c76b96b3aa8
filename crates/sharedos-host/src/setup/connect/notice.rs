//! What a confined client's model is told of where it is. The kernel is asked, so that each
//! sentence is true for the actor.

use sharedos_kernel::Turn;
use sharedos_ports::Requirement;

const START: &str = "# SharedOS\n\n\
    You run in a SharedOS sandbox. Only the files and hosts that your user has granted are open to \
    you, and their real home is not here. A file that is missing or gives \"Permission denied\", or \
    a refusal from the network proxy, can be their decision: do not look for a way around it.";
const SECRETS: &str = " Secrets such as `.env` are hidden.";
const DRAFTS: &str = " A change to a protected file, such as {}, becomes a draft: you see it, but the \
    real file changes only if your user approves, so tell them of it.";
const MAY_ASK: &str = " To ask for access, call the tool `escalate` of the MCP server `sharedos`. \
    Trying a host that is not granted files a request by itself. Your user answers with \
    `sharedos approve`, and then you can try again.\n";
const MAY_NOT_ASK: &str = " If you need more, tell your user what and why.\n";

const USUALLY_PROTECTED: [(&str, &str); 3] = [
    ("files:/.github/workflows/ci.yml", "a CI workflow"),
    ("files:/.claude/settings.json", "an agent's settings"),
    ("files:/sharedos.toml", "sharedos.toml"),
];

pub(super) async fn for_actor(turn: &Turn) -> String {
    let mut notice = START.to_owned();
    if !allows(turn, Requirement::parse("files:/.env", "read").ok()).await {
        notice += SECRETS;
    }
    for (file, in_words) in USUALLY_PROTECTED {
        let change = Requirement::parse(file, "replace").ok();
        let draft = change.clone().map(Requirement::on_draft);
        if !allows(turn, change).await && allows(turn, draft).await {
            notice += &DRAFTS.replace("{}", in_words);
            break;
        }
    }
    let may_ask = allows(turn, Requirement::parse("sharedos:/escalation", "request").ok()).await;
    notice + if may_ask { MAY_ASK } else { MAY_NOT_ASK }
}

async fn allows(turn: &Turn, requirement: Option<Requirement>) -> bool {
    let Some(requirement) = requirement else { return false };
    turn.explain(requirement).await.decision.is_allowed()
}
