//! What takes one turn: listing tools, calling one, and switching their namespaces.

use serde_json::Value;
use sharedos_admin::lookup::one_of;
use sharedos_admin::{Acting, Error, Result};
use sharedos_kernel::{Asker, Turn};
use sharedos_ports::{
    Purpose, ToolDefinition, ToolName, ToolNamespaceCatalog, ToolNamespaceUpdate, ToolResult,
};

use crate::host::Host;
use crate::running::Running;

impl Host {
    /// The tools that an actor may use, in order of name.
    pub async fn tools(&self, acting: &Acting) -> Result<Vec<ToolDefinition>> {
        let list = |turn: Turn| async move { turn.list_tools().await.map_err(Error::refused) };
        let tools = self.in_turn(acting, |_| true, list).await?;
        // Policy runs only after a grant matches, so an untrusted configuration is checked for here.
        self.require_trust()?;
        Ok(tools.iter().map(sharedos_mcp::listed_definition).collect())
    }

    /// Calls a tool as an actor. A denial is an outcome of the call, and not an error.
    ///
    /// The tool's server is started for this call alone. For many calls, use [`start`](Self::start).
    pub async fn call(
        &self,
        acting: &Acting,
        tool: ToolName,
        arguments: Value,
    ) -> Result<ToolResult> {
        let name = tool.clone();
        // A request can name a tool of any server, so every server has to start.
        let asks_for_a_call = tool == "sharedos.escalate" && arguments.get("call").is_some();
        let call = |turn: Turn| async move { Ok(turn.call(tool, arguments).await) };
        self.in_turn(acting, |server| asks_for_a_call || is_tool_of(server, &name), call).await
    }

    /// Each tool namespace, and whether it is switched on.
    pub async fn namespaces(&self) -> Result<ToolNamespaceCatalog> {
        let list = |turn: Turn| async move {
            turn.tool_namespaces(Asker::Host).await.into_result().map_err(Error::failed)
        };
        self.in_turn(&self.administering(), |_| true, list).await
    }

    /// Switches a tool namespace on or off for every actor.
    pub async fn switch_namespace(
        &self,
        name: &str,
        enabled: bool,
    ) -> Result<ToolNamespaceCatalog> {
        let name = name.trim();
        one_of("tool namespace", name, self.settings().tool_namespaces())?;
        let mut update = ToolNamespaceUpdate::default();
        if enabled {
            self.require_trust()?;
            update.enable.insert(name.parse()?);
        } else {
            update.disable.insert(name.parse()?);
        }
        let switch = |turn: Turn| async move {
            let outcome = turn.update_tool_namespaces(Asker::Host, update).await;
            outcome.into_result().map_err(Error::failed)
        };
        self.in_turn(&self.administering(), |_| true, switch).await
    }

    fn administering(&self) -> Acting {
        Acting::new(self.settings().owner.clone(), Purpose::literal("administration"))
    }

    /// Does `work` in one turn, for which the servers that are wanted have started.
    pub(crate) async fn in_turn<T, Work: Future<Output = Result<T>>>(
        &self,
        acting: &Acting,
        is_wanted: impl Fn(&str) -> bool,
        work: impl FnOnce(Turn) -> Work,
    ) -> Result<T> {
        let in_turn = |Running { kernel, servers, .. }| async move {
            // One server is worth waiting for. Among several, a slow one must not hold up the rest.
            match servers.iter().collect::<Vec<_>>().as_slice() {
                [only] => only.started().await,
                _ => servers.settle().await,
            }
            let context = self.context(acting).await?;
            work(kernel.open_turn(context).await).await
        };
        self.run_with(is_wanted, in_turn).await
    }
}

pub(crate) fn is_tool_of(server: &str, tool: &ToolName) -> bool {
    tool.as_str().split('.').next() == Some(server)
}
