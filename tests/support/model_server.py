"""A real OpenAI-compatible server on loopback, scripted by a function from the request's body to a reply.

with ModelServer(fixes("src/add.js", "a - b", "a + b", test_command="npm test")) as server:
    await arena.finish("start_race", {}, env=server.environ)
"""

import itertools
import json
import select
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "scripted"
TRIAL = b"Answer OK if you are ready."
"""What a run asks before its lanes start."""


@dataclass
class Reply:
    """One reply, streamed or not as the request asks. A script may return a plain string for `Reply(text)`."""

    text: str | None = None
    calls: list = field(default_factory=list)
    """Pairs of name and arguments. A dict is encoded; a string is sent as it is."""
    reasoning: str | None = None
    finish: str | None = None
    usage: dict | bool = True
    """True counts a token for every four characters, False reports none, and a dict is sent as it is."""
    delay: float = 0
    hang: bool = False
    """Send nothing until the client leaves or the server closes."""
    piece: int = 0
    """Characters per chunk. 0 sends each text as one chunk."""
    pause: float = 0
    """Seconds between chunks."""
    mangle: object = None
    """A function from the list of chunks, or from the whole completion, to what is really sent."""


@dataclass
class Raw:
    """Exactly this response. A list is sent as a stream: dicts as `data:` events, strings and bytes as they are."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    drop: bool = False
    """Cut the connection after the stream's last item."""
    pause: float = 0
    """Seconds before each item of the stream."""


def call(name, /, **arguments):
    return Reply(calls=[(name, arguments)])


def error(status, message, headers=None, **fields):
    return Raw({"error": {"message": message, **fields}}, status, headers or {})


def offered(request):
    return [tool["function"]["name"] for tool in request.get("tools") or []]


def called(request):
    """The names of the calls in a request's history."""
    return [c["function"]["name"] for message in request["messages"] for c in message.get("tool_calls") or []]


def performs(*steps, closing="Done."):
    """Stateless: makes each (name, arguments) call that is offered and that the history does not hold yet."""

    def script(request):
        made = [
            (c["function"]["name"], json.loads(c["function"]["arguments"]))
            for message in request["messages"]
            for c in message.get("tool_calls") or []
        ]
        due = [step for step in steps if step[0] in offered(request) and step not in made]
        return Reply(calls=due[:1]) if due else Reply(closing)

    return script


def fixes(path, old, new, test_command=None):
    """Reads the file, edits it, runs the tests if given their command, and finishes, under either built-in agent."""
    return performs(
        ("read_file", {"file_path": path}),
        ("edit_file", {"file_path": path, "old_string": old, "new_string": new}),
        *([("execute", {"command": test_command})] if test_command else []),
        closing=f"The fix belongs in {path}.",
    )


def does_nothing(request):
    return Reply("I see nothing to change.")


def in_turn(*replies):
    """Gives these replies in order, then repeats the last one. An entry may itself be a script."""
    remaining = itertools.chain(replies, itertools.repeat(replies[-1]))

    def script(request):
        reply = next(remaining)
        return reply(request) if callable(reply) else reply

    return script


def by_model(**scripts):
    """A script for each model's name. Pass the same names as the server's `models`."""
    return lambda request: scripts[request["model"]](request)


class ModelServer:
    def __init__(self, script=does_nothing, *, models=(MODEL,), key=None, pages=None, streams=True, record=True):
        """`pages` answers other paths, such as `/props`, with a dict, a `Raw`, or a function of the body."""
        self.script, self.models, self.key, self.pages = script, list(models), key, pages or {}
        self.streams, self.record = streams, record
        self.trial = lambda _: Reply("OK")
        """The script for a run's trial call, which no other script sees and no counter counts."""
        self.requests = []
        """The body of each completion request."""
        self.visits = []
        """The method, path and headers of every request."""
        self.calls = self.prompt_tokens = self.completion_tokens = self.active = self.most_active = self.abandoned = 0
        self.lock = threading.Lock()
        self.closing = threading.Event()
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.owner, self._http.connections = self, set()
        self.origin = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def environ(self):
        first = self.models[0] if self.models else MODEL
        name = first["id"] if isinstance(first, dict) else first
        key = {"CUSTOM_API_KEY": self.key} if self.key else {}
        return {"AI_PROVIDER": "custom", "CUSTOM_BASE_URL": self.url, "CUSTOM_MODEL": name, **key}

    @property
    def tokens(self):
        return self.prompt_tokens + self.completion_tokens

    def close(self):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self._http.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class _Http(ThreadingHTTPServer):
    request_queue_size = 256

    def server_bind(self):
        # The default implementation looks up the host's name, which can take seconds.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1
    ids = itertools.count(1)

    def log_message(self, *_):
        pass

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(OSError):
            super().handle()
        self.server.connections.discard(self.connection)

    def finish(self):
        with suppress(OSError):
            super().finish()

    def do_GET(self):
        owner, path = self.server.owner, self.path.partition("?")[0]
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        if len(sent) < int(self.headers.get("content-length", 0)) or (self.command == "POST" and not sent):
            raise ConnectionResetError
        body = json.loads(sent or "{}")
        if TRIAL in sent:
            self.answer_trial(owner.trial(body))
            return
        if owner.record:
            owner.visits.append((self.command, path, {name.lower(): value for name, value in self.headers.items()}))
        if owner.key and self.headers.get("authorization") != f"Bearer {owner.key}":
            self.send(error(401, f"Incorrect API key provided: {self.headers.get('authorization')}"))
        elif path in owner.pages:
            page = owner.pages[path](body) if callable(owner.pages[path]) else owner.pages[path]
            self.send(page if isinstance(page, Raw) else Raw(page))
        elif path == "/v1/models":
            self.send(Raw({"object": "list", "data": [m if isinstance(m, dict) else {"id": m} for m in owner.models]}))
        elif path == "/v1/chat/completions":
            self.complete(owner, body, len(sent))
        else:
            self.send(error(404, f"No route {path}"))

    do_POST = do_GET

    def answer_trial(self, reply):
        if isinstance(reply, Reply):
            self.wait(float("inf") if reply.hang else reply.delay)
            message = {"role": "assistant", "content": reply.text}
            reply = Raw({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})
        self.send(reply)

    def complete(self, owner, request, size):
        with owner.lock:
            owner.requests += [request] * owner.record
            owner.calls += 1
            owner.active += 1
            owner.most_active = max(owner.most_active, owner.active)
        try:
            reply = owner.script(request)
            reply = Reply(reply) if isinstance(reply, str) else reply
            if isinstance(reply, Reply) and (reply.hang or reply.delay):
                self.wait(float("inf") if reply.hang else reply.delay)
        finally:
            with owner.lock:
                owner.active -= 1
        if isinstance(reply, Raw):
            self.send(reply)
        else:
            self.send(self.render(owner, request, reply, size), reply.pause)

    def wait(self, seconds):
        owner, deadline = self.server.owner, time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if select.select([self.connection], [], [], min(left, 0.1))[0] or owner.closing.is_set():
                with owner.lock:
                    owner.abandoned += 1
                raise ConnectionResetError

    def render(self, owner, request, reply, size):
        calls = [
            {"id": f"call_{next(self.ids)}", "type": "function", "function": {"name": name, "arguments": arguments}}
            for name, given in reply.calls
            for arguments in [given if isinstance(given, str) else json.dumps(given)]
        ]
        written = (reply.text or "") + (reply.reasoning or "") + "".join(c["function"]["arguments"] for c in calls)
        counted = {"prompt_tokens": size // 4, "completion_tokens": len(written) // 4 + 1}
        usage = counted if reply.usage is True else reply.usage or None
        if usage:
            usage = {"total_tokens": usage["prompt_tokens"] + usage["completion_tokens"], **usage}
            with owner.lock:
                owner.prompt_tokens += usage["prompt_tokens"]
                owner.completion_tokens += usage["completion_tokens"]
        finish = reply.finish if reply.finish is not None else "tool_calls" if calls else "stop"
        head = {"id": f"chatcmpl-{next(self.ids)}", "created": 0, "model": request.get("model")}
        if request.get("stream") and owner.streams:
            head["object"] = "chat.completion.chunk"
            sent = [head | {"choices": [{"index": 0, "delta": delta}]} for delta in _deltas(reply, calls)]
            sent.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
            sent += [head | {"choices": [], "usage": usage}] * bool(usage) + ["data: [DONE]\n\n"]
        else:
            message = {"role": "assistant", "content": reply.text}
            message |= {k: v for k, v in (("tool_calls", calls), ("reasoning_content", reply.reasoning)) if v}
            choice = {"index": 0, "message": message, "finish_reason": finish}
            sent = head | {"object": "chat.completion", "choices": [choice]} | ({"usage": usage} if usage else {})
        sent = reply.mangle(sent) if reply.mangle else sent
        return sent if isinstance(sent, Raw) else Raw(sent)

    def send(self, raw, pause=0):
        streamed, pause = isinstance(raw.body, list), pause or raw.pause
        self.send_response_only(raw.status)
        for name, value in (
            {"content-type": "text/event-stream" if streamed else "application/json"} | raw.headers
        ).items():
            self.send_header(name, value)
        if not streamed:
            body = _encode(json.dumps(raw.body) if isinstance(raw.body, dict) else raw.body)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
            return
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for item in raw.body:
            if pause:
                self.wfile.flush()
                self.wait(pause)
            if part := _encode(f"data: {json.dumps(item)}\n\n" if isinstance(item, dict) else item):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
        if raw.drop:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")


def _encode(part):
    return part if isinstance(part, bytes) else part.encode()


def _deltas(reply, calls):
    def pieces(text):
        size = reply.piece or len(text or "") or 1
        return [text[at : at + size] for at in range(0, len(text or ""), size)]

    yield {"role": "assistant"}
    yield from ({"reasoning_content": piece} for piece in pieces(reply.reasoning))
    yield from ({"content": piece} for piece in pieces(reply.text))
    for index, made in enumerate(calls):
        yield {"tool_calls": [made | {"index": index, "function": made["function"] | {"arguments": ""}}]}
        for piece in pieces(made["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
