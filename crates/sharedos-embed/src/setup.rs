//! A kernel's options, checked, and the Rust kernels that are built from them.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use sharedos_files::Files;
use sharedos_policy::{DenyRule, LabelRule};
use sharedos_ports::ToolName;
use sharedos_store::sql::MemoryStore;

use crate::database::{Database, Location};
use crate::delegates::SharedLabels;
use crate::error::{Error, Result, read};
use crate::exchange::Exchange;
use crate::ports::{BothSinks, BothSources, Policies};
use crate::process::Lease;
use crate::requests::BoundedRequests;
use crate::rules::Vocabulary;
use crate::shell::{self, Shells};
use crate::storage::Storage;
use crate::tool::Tool;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    store: Option<String>,
    #[serde(default)]
    rules: Vec<DenyRule>,
    #[serde(default)]
    labels: Vec<LabelRule>,
    sandbox: Option<shell::Written>,
    #[serde(default)]
    ports: BTreeSet<Supplied>,
}

/// A port that the program has written.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Supplied {
    Grants,
    Policy,
    Ceiling,
    Audit,
}

pub(crate) struct Setup {
    pub(crate) lease: Arc<Lease>,
    pub(crate) storage: Storage,
    pub(crate) tools: HashMap<ToolName, Tool>,
    pub(crate) vocabulary: Vocabulary,
    rules: Vec<DenyRule>,
    labels: Vec<LabelRule>,
    shells: Option<Shells>,
    supplied: BTreeSet<Supplied>,
}

impl Setup {
    pub(crate) fn new(options: Value, given: Vec<Tool>) -> Result<Self> {
        let Written { store, rules, labels, sandbox, ports: supplied } = read(options)?;
        if sandbox.is_some() && !supplied.is_empty() {
            return Err(Error::invalid(
                "the sandbox decides on threads of its own, where `grants`, `policy`, `ceiling` \
                 and `audit` cannot be called; use a store and rules, or a second kernel",
            ));
        }
        if supplied.contains(&Supplied::Policy) && !supplied.contains(&Supplied::Ceiling) {
            return Err(Error::invalid("a `policy` alone enforces nothing; add a `ceiling`"));
        }

        let vocabulary = Vocabulary::new(&given);
        let mut tools = HashMap::new();
        for tool in given {
            if let Some(other) = tools.insert(tool.definition().name.clone(), tool) {
                let name = &other.definition().name;
                return Err(Error::invalid(format!("two tools are named {name}; rename one")));
            }
        }
        let location = store.as_deref().map(Location::parse).transpose()?;
        let shells = sandbox.map(|it| Shells::new(it, location.as_ref())).transpose()?;
        let lease = Arc::new(Lease::new(location.is_none()));
        let storage = match location {
            Some(it) => {
                Storage::Database(Database { location: Arc::new(it), lease: Arc::clone(&lease) })
            }
            None => Storage::Memory(MemoryStore::default()),
        };
        Ok(Self { lease, storage, tools, vocabulary, rules, labels, shells, supplied })
    }

    pub(crate) fn has_sandbox(&self) -> bool {
        self.shells.is_some()
    }

    /// The kernel of a tenant that has the files under `root`, and `own_rules` after the common ones.
    pub(crate) fn kernel(
        &self,
        root: Option<&Path>,
        own_rules: &[DenyRule],
    ) -> Result<sharedos_kernel::Kernel> {
        let policies = Policies {
            rules: self.vocabulary.compile(&[&self.rules, own_rules].concat(), &self.labels)?,
            has_source: self.supplied.contains(&Supplied::Policy),
            has_ceiling: self.supplied.contains(&Supplied::Ceiling),
        };
        let project = root.map(|root| self.open_files(root)).transpose()?;
        let files = project.as_ref().map(|(_, files)| files);
        let shell =
            self.shells.as_ref().map(|it| it.tool(project.clone(), Arc::clone(&self.lease)));

        let stored = Arc::new(self.storage.ports());
        let mut ports = (*stored).clone();
        if self.supplied.contains(&Supplied::Grants) {
            let both = Arc::new(BothSources(Arc::clone(&stored)));
            (ports.grants, ports.ancestors) = (both.clone(), both);
        }
        if self.supplied.contains(&Supplied::Audit) {
            ports.audit = Arc::new(BothSinks(ports.audit));
        }
        let with_amounts = self.tools.values().flat_map(Tool::spends_in).collect();
        let builder = sharedos_kernel::Kernel::builder(ports.grants, ports.audit)
            .delegation_resolver(ports.ancestors)
            .usage_store(ports.usage)
            .label_store(SharedLabels(stored))
            .escalation_sink(BoundedRequests { sink: ports.escalations, with_amounts })
            .tools(self.tools.values().map(|tool| tool.for_kernel(files)))
            .tools(files.into_iter().flat_map(Files::tools))
            .tools(shell.transpose()?)
            .on_provider_error(Exchange::report);
        policies.install(builder).build().map_err(Error::invalid)
    }

    fn open_files(&self, root: &Path) -> Result<(PathBuf, Files)> {
        let unusable =
            |error| Error::invalid(format!("the files {root:?} cannot be used: {error}"));
        let root = root.canonicalize().map_err(unusable)?;
        let store = match &self.storage {
            Storage::Database(Database { location, .. }) => match &**location {
                Location::File(path) => Some(path.as_path()),
                Location::Url(_) => None,
            },
            Storage::Memory(_) => None,
        };
        let own: Vec<_> =
            store.into_iter().chain(self.shells.as_ref().map(Shells::homes)).collect();
        // It need not exist yet, so the folders above it are looked at too.
        let is_inside = |path: &&&Path| {
            path.ancestors().flat_map(Path::canonicalize).any(|real| real.starts_with(&root))
        };
        if let Some(inside) = own.iter().find(is_inside) {
            return Err(Error::invalid(format!(
                "the files {root:?} hold {inside:?}, which no agent may touch; keep that elsewhere"
            )));
        }
        let files = Files::open(&root).map_err(unusable)?.protecting(store.map(Path::to_owned));
        Ok((root, files))
    }
}
