import pytest

from arena_mcp.domain.errors import ArenaError
from arena_mcp.gateway import Model, split_model
from arena_mcp.gateway.providers import discovery
from arena_mcp.settings import BASE_URLS
from tests.support.environment import DEAD_URL
from tests.support.model_server import error

KEY = "sk-test-0123456789abcdef"
UNEXPECTED = {"error": "Unexpected endpoint or method. Returning 200 anyway"}
STUDIO = [
    {"id": "text-embedding-nomic", "type": "embeddings", "state": "loaded"},
    {"id": "google/gemma", "type": "vlm", "state": "not-loaded", "max_context_length": 131_072},
    {"id": "qwen/coder", "type": "llm", "state": "loaded", "loaded_context_length": 8192, "capabilities": ["tool_use"]},
]


def studio(bench):
    return bench.server(models=[entry["id"] for entry in STUDIO], pages={"/api/v0/models": {"data": STUDIO}})


def ollama(bench, window=4096):
    running = {"models": [{"name": "qwen3:8b", "context_length": window}]}
    pages = {"/api/ps": running, "/api/show": {"capabilities": ["completion", "tools"]}}
    return bench.server(models=["llama3:latest", "qwen3:8b"], pages=pages)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("ollama:qwen3:8b", ("ollama", "qwen3:8b")),
        ("qwen3:8b", (None, "qwen3:8b")),
        (" OpenAI: GPT-x ", ("openai", "GPT-x")),
        ("openai/gpt-oss:free", (None, "openai/gpt-oss:free")),
        ("ollama:", ("ollama", "")),
    ],
)
def test_a_model_is_split_only_after_a_provider(text, parts):
    assert split_model(text, BASE_URLS) == parts


@pytest.mark.parametrize("name", [*(name for name in BASE_URLS if name != "embedded"), "my-lab"])
async def test_every_provider_is_called_at_its_own_address_with_its_own_key(bench, name):
    server, prefix = bench.server(key=KEY), name.upper().replace("-", "_")
    env = {
        "AI_PROVIDER": name,
        f"{prefix}_BASE_URL": server.url,
        f"{prefix}_API_KEY": KEY,
        f"{prefix}_MODEL": "scripted",
    }
    lane = await bench.lane(server, env=env, config="[providers.my-lab]\n[prices.scripted]\ninput = 1\noutput = 1")
    await lane.ask()
    assert (lane.client.model.id, server.calls) == (f"{name}:scripted", 1)
    assert Model.model_validate_json(lane.client.model.model_dump_json()) == lane.client.model
    assert KEY not in lane.client.model.model_dump_json()


@pytest.mark.parametrize(
    ("name", "setting", "api"),
    [
        ("openai", "", "responses"),
        ("anthropic", "auto", "messages"),
        ("openrouter", "", "chat"),
        ("openai", "Chat", "chat"),
        ("ollama", "messages", "messages"),
    ],
)
async def test_a_model_is_called_through_its_providers_own_api_unless_another_is_set(bench, name, setting, api):
    values = {"BASE_URL": bench.server(models=["gpt-5-codex", "gpt-5-pro"]).url, "API_KEY": KEY, "API": setting}
    env = {f"{name.upper()}_{field}": value for field, value in values.items()}
    assert (await bench.resolve(f"{name}:gpt-5-codex", **env)).api == api


async def test_unset_means_lm_studio_then_ollama_then_embedded_and_never_a_paid_provider(bench):
    paid = bench.server()
    env = {"OPENAI_BASE_URL": paid.url, "OPENAI_API_KEY": KEY, "OPENAI_MODEL": "scripted"}
    chosen = [await bench.resolve(**env)]
    chosen.append(await bench.resolve(**(env := env | {"OLLAMA_BASE_URL": ollama(bench).url})))
    chosen.append(await bench.resolve(**(env := env | {"LMSTUDIO_BASE_URL": studio(bench).url})))
    assert [model.provider for model in chosen] == ["embedded", "ollama", "lmstudio"]
    assert [(model.name, model.window, model.tools) for model in chosen[1:]] == [
        ("qwen3:8b", 4096, "native"),
        ("qwen/coder", 8192, "native"),
    ]
    assert all("AI_PROVIDER is not set" in model.note for model in chosen)
    assert (await bench.resolve("llama3", **env)).id == "ollama:llama3:latest"
    assert paid.visits == []


@pytest.mark.parametrize("ending", ["", "/", "/v1/", "/V1", "/v1/v1", "/chat/completions", "/v1/chat/completions"])
async def test_a_base_url_is_found_however_it_was_pasted(bench, ending):
    server = bench.server(pages={"/models": UNEXPECTED})
    for origin in (server.origin, server.origin.removeprefix("http://")):
        assert (await bench.resolve("custom:", CUSTOM_BASE_URL=origin + ending)).base_url == server.url


async def test_a_server_with_no_list_of_models_is_found_by_its_first_call(bench):
    answer = {"choices": [{"message": {"content": "Hello."}}]}
    pages = {"/v1/models": error(404, "No."), "/v1/chat/completions": UNEXPECTED, "/chat/completions": answer}
    lane = await bench.lane(bench.server(pages=pages))
    assert (await lane.ask())["content"] == "Hello."


@pytest.mark.parametrize(
    "options",
    [
        {"pages": {"/props": {"default_generation_settings": {"n_ctx": 12_000}}}},
        {"models": [{"id": "scripted", "max_model_len": 12_000}]},
        {"models": [{"id": "scripted", "context_length": 12_000}]},
        {"pages": {"/api/ps": {"models": []}, "/api/show": {"parameters": "top_k 20\nnum_ctx    12000"}}},
    ],
    ids=["llama.cpp", "vllm", "openrouter", "ollama"],
)
async def test_the_window_is_learned_from_the_server(bench, options):
    assert (await bench.lane(bench.server(**options))).client.window == 12_000


@pytest.mark.parametrize(
    ("model", "env", "advice"),
    [
        ("lmstudio:a", {}, "lms server start"),
        ("ollama:a", {}, "ollama serve"),
        ("custom:a", {}, "CUSTOM_BASE_URL"),
        ("custom:a", {"CUSTOM_BASE_URL": ""}, "Set CUSTOM_BASE_URL"),
        ("custom:a", {"CUSTOM_BASE_URL": "http://[::1"}, "not a valid URL"),
        ("custom:a", {"CUSTOM_BASE_URL": "http://127.0.0.1:port"}, "not a valid URL"),
        ("custom:a", {"CUSTOM_API_KEY": "sk-“curly”-quotes"}, "CUSTOM_API_KEY"),
        ("custom:a", {"CUSTOM_BASE_URL": DEAD_URL.replace("//", "//me:pass@")}, "^[^@]*put any key in CUSTOM_API_KEY"),
        (
            "custom:a",
            {"CUSTOM_BASE_URL": DEAD_URL.replace("http", "https"), "SSL_CERT_FILE": __file__},
            "SSL_CERT_FILE",
        ),
        ("openai:a", {}, "OPENAI_API_KEY"),
        ("gpt-5", {}, "openai:gpt-5"),
    ],
)
async def test_a_model_that_cannot_be_reached_is_refused_with_the_fix(bench, model, env, advice):
    with pytest.raises(ArenaError, match=advice):
        await bench.resolve(model, **env)


async def test_a_server_that_never_answers_is_refused(bench, monkeypatch):
    monkeypatch.setattr(discovery, "ANSWER_SECONDS", 0.05)
    server = bench.server(pages={"/v1/models": lambda body: server.closing.wait(60) and {}})
    with pytest.raises(ArenaError, match="cannot be reached"):
        await bench.resolve(**server.environ)


async def test_an_unknown_model_is_refused_with_the_nearest_and_the_command(bench):
    with pytest.raises(ArenaError, match=r'Did you mean "qwen3:8b"\?.*ollama pull qwen3:9b'):
        await bench.resolve("ollama:qwen3:9b", OLLAMA_BASE_URL=ollama(bench).url)


async def test_a_paid_provider_never_has_its_model_picked_for_it(bench):
    with pytest.raises(ArenaError, match="OPENAI_MODEL"):
        await bench.resolve("openai:", OPENAI_BASE_URL=bench.server(models=["a", "b"]).url, OPENAI_API_KEY=KEY)


async def test_a_remote_server_is_reached_through_the_clients_proxy_and_a_local_one_directly(bench):
    proxy = bench.server(pages={"http://models.invalid/v1/models": {"data": [{"id": "far"}]}})
    env = {"http_proxy": proxy.origin, "no_proxy": "elsewhere.invalid"}
    assert (await bench.resolve(**bench.server().environ, **env)).name == "scripted"
    assert proxy.visits == []
    assert (await bench.resolve("custom:", CUSTOM_BASE_URL="http://models.invalid", **env)).name == "far"
