import asyncio
import hashlib
import json
import subprocess
import sys
import threading
from contextlib import aclosing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import psutil
import pytest
from gguf import GGMLQuantizationType, quantize

from arena_mcp.domain.errors import ArenaError
from arena_mcp.gateway.embedded import Embedded, is_downloaded, locate_model
from arena_mcp.gateway.embedded.convert import convert, quantise
from arena_mcp.gateway.embedded.names import pick
from tests.agents.runner import Log
from tests.agents.test_python_agents import has_ended
from tests.support.arena import eventually
from tests.support.challenges import write_files
from tests.support.environment import DEAD_URL, isolated_environ, load_settings


@pytest.fixture(scope="module")
def weights():
    """The files of a SmolLM2 with one tiny layer of random numbers: it loads, and talks nonsense."""
    symbols = [chr(n) for n in (*range(33, 127), *range(161, 173), *range(174, 324))]
    vocab = {text: n for n, text in enumerate(["<|im_start|>", "<|im_end|>", *symbols, "ab"])}
    shapes = {"embed_tokens": (len(vocab), 64), "norm": (64,)}
    shapes |= {f"layers.0.{name}_layernorm": (64,) for name in ("input", "post_attention")}
    shapes |= {f"layers.0.self_attn.{name}_proj": (64, 64) for name in "qkvo"}
    shapes |= {f"layers.0.mlp.{name}_proj": (64, 64) for name in ("gate", "up", "down")}
    header, data, random = {}, b"", np.random.default_rng(1)
    for name, shape in shapes.items():
        halves = (random.normal(0, 0.1, shape).astype("<f4").view("<u4") >> 16).astype("<u2").tobytes()
        offsets = [len(data), len(data) + len(halves)]
        header[f"model.{name}.weight"], data = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}, data + halves
    config = {"model_type": "llama", "vocab_size": len(vocab), "max_position_embeddings": 8192, "eos_token_id": 1}
    config |= {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1, "rms_norm_eps": 1e-5}
    config |= {"num_attention_heads": 2, "num_key_value_heads": 2, "rope_theta": 1e4, "bos_token_id": 0}
    tokenizer = {
        "model": {"vocab": vocab, "merges": ["a b"]},
        "added_tokens": [{"id": vocab[text], "content": text, "special": True} for text in list(vocab)[:2]],
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
    }
    listed = json.dumps(header).encode()
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "model.safetensors": len(listed).to_bytes(8, "little") + listed + data,
    }


@pytest.fixture(scope="module")
def gguf(weights, tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("tiny modèl"), weights)
    convert(folder, folder / "tiny.gguf", "tiny", lambda *_: None)
    return folder / "tiny.gguf"


def test_weights_are_quantised_to_the_same_bytes_as_by_the_gguf_library():
    values = np.random.default_rng(1).normal(0, 0.1, (1100, 64)).astype(np.float32)
    values[0] = 0
    values[1, :5] = 127, 0.5, -2.5, 126.5, 0.49999997
    assert np.array_equal(quantise(values), quantize(values, GGMLQuantizationType.Q8_0))


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        if self.headers["authorization"] != "Bearer hf_of_the_test" or "/someone/tiny/" not in self.path:
            return self.answer(404, b"{}")
        if self.path.startswith("/api/"):
            return self.answer(200, json.dumps([self.describe(*file) for file in hub.files.items()]).encode())
        name, start = self.path.rpartition("/")[2], int(self.headers.get("range", "bytes=0-")[6:-1])
        hub.asked.append((name, start))
        body = hub.files[name][start:]
        stalls = name == hub.stall_on and not start
        self.answer(206 if start else 200, body[::-1] if hub.damages else body, sent=1000 if stalls else None)
        return stalls and self.rfile.read(1)

    def describe(self, name, data):
        lfs = {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 0}
        return {"type": "file", "path": name, "size": len(data), "oid": "0", "lfs": lfs}

    def answer(self, status, body, sent=None):
        self.send_response_only(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:sent])

    def handle(self):
        with suppress(OSError):
            super().handle()


@pytest.fixture
def hub(home, tmp_path, weights):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.files, hub.asked, hub.stall_on, hub.damages = weights, [], None, False
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_TOKEN": "hf_of_the_test"}
        hub.settings = load_settings(home, HF_HOME=tmp_path / "hf", HF_HUB_CACHE=tmp_path / "hf/hub", **env)
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        yield hub
        hub.shutdown()


@pytest.fixture
async def embedded():
    async with aclosing(Embedded()) as embedded:
        yield embedded


def ask(endpoint, key):
    request = {"messages": [{"role": "user", "content": "ab"}], "max_tokens": 1, "grammar": 'root ::= "a"+'}
    headers = {"authorization": f"Bearer {key}"}
    return httpx.post(f"{endpoint.base_url}/chat/completions", json=request, headers=headers, timeout=120)


def server_of(endpoint, parent=None):
    port = httpx.URL(endpoint).port
    servers = (child for child in psutil.Process(parent).children() if not has_ended(child.pid))
    servers = (child for child in servers if "arena_mcp.gateway.embedded.child" in child.cmdline())
    return next(child for child in servers if any(each.laddr.port == port for each in child.net_connections()))


@pytest.mark.slow
async def test_a_cancelled_download_resumes_then_is_converted_and_served_with_a_key(embedded, hub, home):
    hub.stall_on, log = "model.safetensors", Log()
    first = asyncio.create_task(embedded.endpoint(hub.settings, "someone/tiny", Log()))
    await eventually(lambda: any(file.stat().st_size for file in home.glob("models/*/model.safetensors")))
    first.cancel()
    await asyncio.wait([first])
    assert not is_downloaded(hub.settings, "someone/tiny")

    endpoint, same = await asyncio.gather(*(embedded.endpoint(hub.settings, "someone/tiny", to) for to in (log, Log())))
    assert endpoint == same and is_downloaded(hub.settings, "someone/tiny")
    assert hub.asked[2:] == [("model.safetensors", 0), ("model.safetensors", 1000)]
    progress = {event.data["unit"]: event.data for event in log.of("progress")}
    assert [last["done"] for last in progress.values()] == [len(hub.files["model.safetensors"]), 11]
    assert not list(home.rglob("*.safetensors"))

    assert endpoint.base_url.startswith("http://127.0.0.1:")
    assert ask(endpoint, endpoint.api_key).json()["choices"][0]["message"]["content"] == "a"
    assert ask(endpoint, "another").status_code == 401
    server = server_of(endpoint.base_url)
    assert endpoint.api_key not in str(server.cmdline()) and "HF_TOKEN" not in server.environ()


@pytest.mark.slow
async def test_a_gguf_is_chosen_on_the_hub_by_quantisation_and_a_dead_server_is_restarted(embedded, hub, gguf):
    hub.files = {"tiny-Q4_K_M.gguf": b"not this one", "tiny-Q8_0.gguf": gguf.read_bytes()}
    first = await embedded.endpoint(hub.settings, "someone/tiny:q8_0", Log())
    server = server_of(first.base_url)
    server.kill()
    await eventually(lambda: not server.is_running())

    async with asyncio.timeout(120):
        while (second := await embedded.endpoint(hub.settings, "someone/tiny:q8_0", Log())) == first:
            await asyncio.sleep(0.01)
    assert ask(second, second.api_key).status_code == 200 and hub.asked == [("tiny-Q8_0.gguf", 0)]


@pytest.mark.slow
async def test_the_server_dies_with_a_manager_that_is_killed(home, gguf):
    script = """
import asyncio, os, pathlib, sys
from arena_mcp.gateway.embedded import Embedded
from arena_mcp.settings import Settings
async def main(embedded):
    endpoint = await embedded.endpoint(Settings.load(os.environ, pathlib.Path.cwd()), sys.argv[1], lambda *_: None)
    print(endpoint.base_url, flush=True)
    await asyncio.sleep(600)
asyncio.run(main(Embedded()))
"""
    with subprocess.Popen(
        [sys.executable, "-c", script, gguf.parent], env=isolated_environ(home), stdout=-1
    ) as manager:
        try:
            server = server_of(manager.stdout.readline().decode().strip(), manager.pid)
            family = [server, *server.children()]
        finally:
            manager.kill()
    await eventually(lambda: all(has_ended(process.pid) for process in family))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("someone/else", {}, "The hub has no someone/else .* HF_TOKEN"),
        ("someone/tiny:Q2", {"files": {"tiny-Q8_0.gguf": b""}}, "Its GGUF files: tiny-Q8_0.gguf"),
        ("someone/tiny", {"damages": True}, "arrived damaged"),
        ("someone/tiny", {"files": {"model.safetensors": b"", "config.json": b"{}"}}, "only SmolLM2"),
        ("someone/tiny", {"files": {"tiny.gguf": b"GGUF, but no more"}}, "could not start"),
    ],
)
async def test_a_model_that_cannot_be_downloaded_is_refused_with_the_cause(embedded, hub, name, change, message):
    vars(hub).update(change)
    with pytest.raises(ArenaError, match=message):
        await embedded.endpoint(hub.settings, name, Log())


async def test_a_hub_that_is_down_is_named(embedded, home, tmp_path):
    settings = load_settings(home, HF_ENDPOINT=DEAD_URL, HF_HOME=tmp_path, HF_HUB_CACHE=tmp_path)
    with pytest.raises(ArenaError, match=f"Cannot download someone/tiny from {DEAD_URL}"):
        await embedded.endpoint(settings, "someone/tiny", Log())


def test_a_name_that_cannot_be_a_model_is_refused_without_the_hub(settings, tmp_path):
    write_files(tmp_path, {"notes.gguf": "text", "empty/README": ""})
    refusals = {
        "notes.gguf": "not a GGUF",
        "empty": "contains no",
        "models/gone.gguf": "there is no",
        "x": "there is no",
    }
    for name, message in refusals.items():
        with pytest.raises(ArenaError, match=message):
            locate_model(settings, name)


def test_the_file_to_serve_is_a_whole_model_or_the_first_part_of_one():
    files = ["mmproj-Q4_K_M.gguf", "m-f16.gguf", "m-Q8_0-00002-of-00002.gguf", "m-Q8_0-00001-of-00002.gguf", "README"]
    assert (pick(files), pick(files, "F16"), pick(files, "Q2")) == (files[3], files[1], None)
