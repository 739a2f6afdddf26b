"""The agents that are tried, and the settings that point them at the scripted model."""

import json
from dataclasses import dataclass, field

URL = "http://127.0.0.1:8901"

CODEX_CONFIG = f"""
model = "gpt-5.5"
model_provider = "mock"
check_for_update_on_startup = false
analytics = {{ enabled = false }}
features = {{ plugins = false }}
[model_providers.mock]
name = "Mock"
base_url = "{URL}/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"
"""
GEMINI_CONFIG = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False},
}
OPENCODE_CONFIG = {
    "model": "mock/mock-model",
    "permission": {"bash": "ask", "edit": "ask"},
    "provider": {
        "mock": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{URL}/v1", "apiKey": "dummy"},
            "models": {"mock-model": {}},
        }
    },
}


@dataclass
class Agent:
    package: str
    env: dict[str, str]
    headless: str  # Runs one prompt in its own interface, and approves the session tools.
    resume: str  # The arguments that make that continue a session.
    history: list[str]  # The folders with its transcripts.
    files: dict[str, str] = field(default_factory=dict)
    mode: str | None = None  # One in which it asks before it edits.
    can_fork: bool = True
    takes_servers: bool = True
    # Options that are valid only once the session tools are set up.
    allow_tools: str = ""
    prompt_on_stdin: bool = False  # It would add quotes to an argument.
    cli_package: str | None = None  # If `package` is only an adapter.


AGENTS = {
    "copilot": Agent(
        "@github/copilot@1.0.102",
        {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_MODEL": "mock-model",
            "COPILOT_AUTO_UPDATE": "false",
        },
        headless="copilot --allow-all-tools {resume} -p",
        resume="--resume={id}",
        history=[".copilot/session-state"],
        can_fork=False,
        takes_servers=False,
    ),
    "claude": Agent(
        "@agentclientprotocol/claude-agent-acp@0.101.0",
        {
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ENABLE_TOOL_SEARCH": "false",  # The scripted model does not search for tools.
        },
        headless="claude --allowedTools mcp__chatalog {resume} -p",
        resume="--resume {id}",
        history=[".claude/projects"],
        mode="default",
        cli_package="@anthropic-ai/claude-code@2.1.358",
    ),
    "codex": Agent(
        "@agentclientprotocol/codex-acp@2.13.0",
        {"MOCK_API_KEY": "dummy"},
        headless="codex exec {resume}",
        allow_tools="-c mcp_servers.chatalog.default_tools_approval_mode=approve",
        resume="resume {id}",
        history=[".codex/sessions"],
        files={".codex/config.toml": CODEX_CONFIG},
        mode="read-only",
        cli_package="@openai/codex@0.177.3",
    ),
    "gemini": Agent(
        "@google/gemini-cli@0.72.0",
        {
            "GOOGLE_GEMINI_BASE_URL": URL,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_MODEL": "gemini-2.5-pro",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        },
        headless="gemini --approval-mode yolo {resume} -p",
        resume="--resume {id}",
        history=[".gemini/tmp"],
        files={".gemini/settings.json": json.dumps(GEMINI_CONFIG)},
        can_fork=False,
    ),
    "opencode": Agent(
        "opencode-ai@1.19.5",
        {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1"},
        headless="opencode run {resume}",
        resume="--session {id}",
        history=[".local/share/opencode"],
        files={".config/opencode/opencode.json": json.dumps(OPENCODE_CONFIG)},
        prompt_on_stdin=True,
    ),
}
