"""An OpenAI-compatible chat server on loopback.

with LLMServer() as llm:
    environ = llm.environ                  # points jevmemory at it
    llm.answer = lambda body: "Hello."     # called with each request's JSON; it may block
    llm.status = 503                       # fail instead
    llm.is_cut_short = True                # end a stream before the answer does
    llm.finish_reason = "length"
    llm.error = {"param": "temperature"}   # the failure's body, and `reply_headers` its headers
    llm.after_first_word = event.wait      # hold a stream open

`answer` may return a whole message instead of a text, such as one with `tool_calls`.
"""

import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWER = "That is good to know."
USAGE = {"prompt_tokens": 31, "completion_tokens": 7, "total_tokens": 38}


class LoopbackServer:
    """Answers each POST with the status and the chunks of body that `respond` returns."""

    def __init__(self):
        self.requests, self.headers, self.reply_headers = [], [], {}

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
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
        self.status, self.is_cut_short, self.finish_reason, self.error = 200, False, "stop", None
        self.after_first_word = lambda: None

    @property
    def environ(self):
        return {
            "JEVMEMORY_LLM_URL": f"{self.url}/v1",
            "JEVMEMORY_LLM_MODEL": "loopback-chat",
            "JEVMEMORY_LLM_API_KEY": "loopback-key",
        }

    def respond(self, path, body):
        if path == "/v1/models":
            return 200, [json.dumps({"object": "list", "data": [{"id": "loopback-chat", "object": "model"}]})]
        status = self.status if path == "/v1/chat/completions" else 404
        if status != 200:
            error = self.error or {"message": f"Example failure on {body['messages']}"}
            return status, [json.dumps({"error": error})]
        answer = self.answer(body)
        message = {"role": "assistant"} | (answer if isinstance(answer, dict) else {"content": answer})
        if body.get("stream"):
            return status, self._events(message)
        choice = {"index": 0, "message": message, "finish_reason": self.finish_reason}
        return status, [json.dumps({"model": body.get("model"), "choices": [choice], "usage": USAGE})]

    def _events(self, message):
        def event(delta=None, finish_reason=None, **fields):
            choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
            chunk = {"id": "chat-1", "object": "chat.completion.chunk", "choices": choices, **fields}
            return f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n"

        content = message.get("content") or ""
        yield event(
            {name: value for name, value in message.items() if name != "tool_calls"} | {"content": None}
        )
        for at, piece in enumerate(re.findall(r"\s*\S+", content) if isinstance(content, str) else [content]):
            yield event({"content": piece})
            if self.is_cut_short:
                return
            if at == 0:
                self.after_first_word()
        for index, call in enumerate(message.get("tool_calls", ())):
            yield event(
                {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
            )
            for piece in re.findall(".{1,5}", call["function"]["arguments"]):
                yield event({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield from (event({}, self.finish_reason), event(usage=USAGE), "data: [DONE]\n\n")


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self):
        self._answer({})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.owner.requests.append(body)
        self._answer(body)

    def _answer(self, body):
        owner = self.server.owner
        owner.headers.append(self.headers)
        status, chunks = owner.respond(self.path, body)
        self.send_response(status)
        kind = "text/event-stream" if body.get("stream") and status == 200 else "application/json"
        for name, value in ({"Content-Type": kind} | owner.reply_headers).items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            for chunk in chunks:
                self.wfile.write(chunk.encode())

    def log_message(self, *_):
        pass
