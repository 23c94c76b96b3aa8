//! What each client keeps where. Paths start at the home, and are the same inside and outside.

use crate::Client;

type Names = &'static [&'static str];

pub(super) struct Places {
    /// Where it reads the user's instructions. The first that exists counts, and inside they are at
    /// the first.
    pub(super) instructions: Names,
    /// Whether a word such as `@style.md` in those stands for that file.
    pub(super) has_imports: bool,
    /// Folders of commands, subagents and further instructions.
    pub(super) folders: Names,
    pub(super) skills: Names,
    /// Its settings, from the weakest file to the strongest.
    pub(super) settings: Names,
    /// The file inside that gets the `carried` settings.
    pub(super) settings_inside: &'static str,
    /// Settings that come in with all below them. Dots join keys, and a last `*` stands for any ending.
    pub(super) carried: Names,
    /// The table of providers, and the settings that choose among them.
    pub(super) providers: Option<(&'static str, Names)>,
    /// Variables that choose the model.
    pub(super) model_variables: Names,
    /// Variables that switch it to a cloud whose credentials do not come in.
    pub(super) cloud_switches: Names,
    pub(super) keys_that_run_code: Names,
    pub(super) files_that_run_code: Names,
    /// A folder that it fills with files named after process ids, which repeat in each sandbox.
    pub(super) per_sandbox: Option<&'static str>,
}

const CLAUDE: Places = Places {
    instructions: &[".claude/CLAUDE.md"],
    has_imports: true,
    folders: &[".claude/agents", ".claude/commands", ".claude/output-styles", ".claude/rules"],
    skills: &[".claude/skills"],
    settings: &[".claude/settings.json"],
    settings_inside: ".claude/settings.json",
    carried: &[
        "model",
        "effortLevel",
        "alwaysThinkingEnabled",
        "language",
        "outputStyle",
        "attribution",
        "includeCoAuthoredBy",
        "env.ANTHROPIC_*",
        "env.CLAUDE_CODE_SUBAGENT_MODEL",
    ],
    providers: None,
    model_variables: &[
        "ANTHROPIC_MODEL",
        "ANTHROPIC_DEFAULT_HAIKU_MODEL",
        "ANTHROPIC_DEFAULT_OPUS_MODEL",
        "ANTHROPIC_DEFAULT_SONNET_MODEL",
        "CLAUDE_CODE_SUBAGENT_MODEL",
    ],
    cloud_switches: &[
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_FOUNDRY",
        "CLAUDE_CODE_USE_VERTEX",
    ],
    keys_that_run_code: &["hooks", "enabledPlugins", "statusLine", "apiKeyHelper"],
    files_that_run_code: &[],
    per_sandbox: Some(".claude/sessions"),
};

const CODEX: Places = Places {
    instructions: &[".codex/AGENTS.override.md", ".codex/AGENTS.md"],
    has_imports: false,
    folders: &[".codex/agents", ".codex/prompts"],
    skills: &[".codex/skills", ".agents/skills"],
    settings: &[".codex/config.toml"],
    settings_inside: ".codex/config.toml",
    carried: &[
        "model",
        "model_provider*",
        "model_reasoning_*",
        "model_context_window",
        "model_verbosity",
        "review_model",
        "openai_base_url",
        "personality",
        "developer_instructions",
    ],
    providers: Some(("model_providers", &["model_provider"])),
    model_variables: &[],
    cloud_switches: &[],
    keys_that_run_code: &["hooks", "notify", "plugins"],
    files_that_run_code: &[".codex/hooks.json"],
    per_sandbox: None,
};

const GEMINI: Places = Places {
    instructions: &[".gemini/GEMINI.md"],
    has_imports: true,
    folders: &[".gemini/agents", ".gemini/commands"],
    skills: &[".gemini/skills", ".agents/skills"],
    settings: &[".gemini/settings.json"],
    settings_inside: ".gemini/settings.json",
    carried: &["model", "modelConfigs", "context.fileName"],
    providers: None,
    model_variables: &["GEMINI_MODEL"],
    cloud_switches: &["GOOGLE_GENAI_USE_VERTEXAI"],
    keys_that_run_code: &["hooks"],
    files_that_run_code: &[".gemini/extensions"],
    per_sandbox: None,
};

const OPENCODE: Places = Places {
    instructions: &[".config/opencode/AGENTS.md", ".claude/CLAUDE.md"],
    has_imports: false,
    folders: &[
        ".config/opencode/agent",
        ".config/opencode/agents",
        ".config/opencode/command",
        ".config/opencode/commands",
    ],
    skills: &[
        ".config/opencode/skill",
        ".config/opencode/skills",
        ".claude/skills",
        ".agents/skills",
    ],
    settings: &[
        ".config/opencode/config.json",
        ".config/opencode/opencode.json",
        ".config/opencode/opencode.jsonc",
    ],
    // It merges its files, and the weakest can never undo what we set in another.
    settings_inside: ".config/opencode/config.json",
    carried: &[
        "model",
        "small_model",
        "provider",
        "agent",
        "default_agent",
        "command",
        "instructions",
    ],
    providers: Some(("provider", &["model", "small_model"])),
    model_variables: &[],
    cloud_switches: &[],
    keys_that_run_code: &["plugin"],
    files_that_run_code: &[
        ".config/opencode/plugin",
        ".config/opencode/plugins",
        ".config/opencode/tool",
        ".config/opencode/tools",
    ],
    per_sandbox: None,
};

impl Places {
    pub(super) fn of(client: Client) -> &'static Self {
        match client {
            Client::Claude => &CLAUDE,
            Client::Codex => &CODEX,
            Client::Gemini => &GEMINI,
            Client::Opencode => &OPENCODE,
        }
    }

    pub(super) fn carries(&self, keys: &[String]) -> bool {
        let fits = |(pattern, key): (&str, &String)| match pattern.strip_suffix('*') {
            Some(start) => key.starts_with(start),
            None => key == pattern,
        };
        let mut patterns = self.carried.iter().map(|pattern| pattern.split('.'));
        patterns.any(|it| it.clone().count() <= keys.len() && it.zip(keys).all(fits))
    }
}
