"""A System One server on loopback, standing in for Jev.

    with JevServer() as jev:
        environ = jev.environ                       # selects the Jev judge, pointed at this server
        jev.supersedes = lambda old, new: 0.9       # likewise durability, restates and relevance
        jev.script = [Reply(503), Reply(delay=1)]   # the next replies, in order
        jev.always = Reply(503)                     # every reply after those

The four opinions return 0 to 1, or None for a refusal. By default every text is durable, nothing
supersedes or restates anything, and a fact is relevant when it shares a word with the state.
"""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"input_tokens": 100, "output_tokens": 10}


@dataclass
class Reply:
    """Without a `body` or `text`, a 200 carries the server's own answers."""

    status: int = 200
    body: object = None
    text: str | None = None
    headers: dict = field(default_factory=dict)
    delay: float = 0
    drop: bool = False


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    size: int

    @property
    def state(self):
        return self.body["state"]

    @property
    def questions(self):
        return list(self.body["questions"].values())

    @property
    def facts(self):
        return [question["instructions"]["fact"] for question in self.questions]


def failure(status=503):
    """An error that asks to be retried at once, which keeps tests quick."""
    return Reply(status, headers={"retry-after-ms": "0"})


def share_a_word(fact, state):
    words = [set(re.findall(r"\w{4,}", str(text).lower())) for text in (fact, state)]
    return 0.9 if words[0] & words[1] else 0.02


class JevServer:
    def __init__(self):
        self.requests = []
        self.script = []
        self.always = Reply()
        # Called with each request before it is answered. It may block, or return a Reply.
        self.on_request = lambda request: None
        self.durability = lambda fact: 0.9
        self.supersedes = lambda old, new: 0.02
        self.restates = lambda old, new: 0.02
        self.relevance = share_a_word
        self.closed = threading.Event()
        self._lock = threading.Lock()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.jev = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def environ(self):
        return {"JEVMEMORY_JUDGE": "jev", "JEVMEMORY_JEV_URL": self.url, "TYPESAFE_API_KEY": "loopback-key"}

    def reply_to(self, request):
        with self._lock:
            self.requests.append(request)
            reply = self.script.pop(0) if self.script else self.always
        if not request.path.endswith("/v1/systemone"):
            return Reply(404)
        if not request.headers.get("authorization", "").startswith("Bearer "):
            return Reply(401)
        if not _is_valid(request.body):
            return Reply(422)
        chosen = self.on_request(request)
        return chosen if isinstance(chosen, Reply) else reply

    def body_for(self, request, status):
        if status != 200:
            return {"detail": "Example failure"}
        questions = request.body["questions"]
        answers = {name: self._answer(question, request.state) for name, question in questions.items()}
        return {"model": request.body["model"], "answers": answers, "usage": USAGE}

    def _answer(self, question, state):
        if question["type"] == "choice":
            first = next(iter(question["criteria"]))
            probabilities = {option: float(option == first) for option in question["criteria"]}
            return {"type": "choice", "choice": first, "confidence": 1.0, "probabilities": probabilities}
        value = self._opinion(question, state)
        if value is None:
            return {"type": "refusal"}
        if question["type"] == "score":
            return _score(value, question["criteria"])
        return {"type": "noul", "noul": value}

    def _opinion(self, question, state):
        instructions = question["instructions"]
        fact, newer = instructions["fact"], instructions.get("newer", state)
        if question["type"] == "score":
            return self.relevance(fact, state)
        if "out of date" in instructions["question"]:
            return self.supersedes(fact, newer)
        if "the same" in instructions["question"]:
            return self.restates(fact, newer)
        return self.durability(fact)


def _score(value, levels):
    score = round(value * (len(levels) - 1), 2)
    return {
        "type": "score",
        "score": score,
        "confidence": 0.9,
        "legend": {str(level): label for level, label in enumerate(levels)},
        "probabilities": {
            str(level): round(max(0, 1 - abs(score - level)), 2) for level in range(len(levels))
        },
    }


def _is_valid(body):
    return (
        isinstance(body.get("state"), str | dict | list)
        and bool(body.get("model"))
        and bool(body.get("questions"))
        and all(question["type"] in ("noul", "score", "choice") for question in body["questions"].values())
    )


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        jev = self.server.jev
        content = self.rfile.read(int(self.headers["content-length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, json.loads(content), len(content))
        reply = jev.reply_to(request)
        if jev.closed.wait(reply.delay) or reply.drop:
            return
        text = reply.text or json.dumps(
            jev.body_for(request, reply.status) if reply.body is None else reply.body
        )
        with suppress(ConnectionError):
            self._send(reply, text.encode())

    def _send(self, reply, content):
        self.send_response(reply.status)
        headers = {"content-type": "application/json", "content-length": str(len(content)), **reply.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass
