"""An OpenAI-compatible chat server on loopback.

with LLMServer() as llm:
    environ = llm.environ                  # points jevmemory at it
    llm.answer = lambda body: "Hello."     # called with each request's JSON; it may block
    llm.status = 503                       # fail instead
    llm.is_cut_short = True                # end a stream before the answer does
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWER = "That is good to know."
USAGE = {"prompt_tokens": 31, "completion_tokens": 7, "total_tokens": 38}


class LoopbackServer:
    """Answers each POST with the status and the chunks of body that `respond` returns."""

    def __init__(self):
        self.requests, self.headers = [], []

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class LLMServer(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.answer = lambda body: ANSWER
        self.status, self.is_cut_short = 200, False

    @property
    def environ(self):
        return {
            "JEVMEMORY_LLM_URL": f"{self.url}/v1",
            "JEVMEMORY_LLM_MODEL": "loopback-chat",
            "JEVMEMORY_LLM_API_KEY": "loopback-key",
        }

    def respond(self, path, body):
        status = self.status if path == "/v1/chat/completions" else 404
        if status != 200:
            return status, [json.dumps({"error": {"message": f"Example failure on {body['messages']}"}})]
        answer = self.answer(body)
        if body.get("stream"):
            return status, self._events(answer)
        choice = {"index": 0, "message": {"role": "assistant", "content": answer}, "finish_reason": "stop"}
        return status, [json.dumps({"model": body.get("model"), "choices": [choice], "usage": USAGE})]

    def _events(self, answer):
        deltas = [
            {"role": "assistant", "content": None},
            *({"content": w} for w in re.findall(r"\s*\S+", answer)),
        ]
        chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
        chunks += [
            {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
            {"choices": [], "usage": USAGE},
        ]
        events = [f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n" for chunk in chunks]
        return events[:2] if self.is_cut_short else [*events, "data: [DONE]\n\n"]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        owner, body = self.server.owner, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        owner.requests.append(body)
        owner.headers.append(self.headers)
        status, chunks = owner.respond(self.path, body)
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if body.get("stream") else "application/json")
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(chunk.encode())

    def log_message(self, *_):
        pass
