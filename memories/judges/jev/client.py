"""Sends chunks of questions to a System One server, concurrently, with retries and a bounded wait."""

import math
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

import httpx

from memories.errors import JudgeUnavailable
from memories.judges.jev.answers import Answers, join, parse_reply
from memories.judges.jev.endpoint import Endpoint
from memories.judges.jev.sizing import Chunk, encode, shrink
from memories.retries import wait_before_retry

CONCURRENT_CALLS = 8
ATTEMPT_SECONDS = 10.0
CAUSES = {
    401: "the credential in {variable} was refused",
    402: "the account behind {variable} is out of credit",
    403: "the credential in {variable} may not use {model}",
    404: "check JEVMEMORY_JEV_URL and JEVMEMORY_JEV_MODEL",
    429: "the rate limit was reached",
    529: "the service is overloaded",
}


class SystemOneClient:
    def __init__(self, endpoint: Endpoint, retries: int) -> None:
        self.endpoint = endpoint
        self._retries = retries
        self._http = httpx.Client(
            headers={
                "Authorization": f"Bearer {endpoint.credential}",
                "Content-Type": "application/json",
                "Accept": "application/json",
            },
            follow_redirects=False,
            # A proxy named in the environment could read the credential of a plain HTTP request.
            trust_env=endpoint.url.startswith("https:"),
        )

    def ask(self, chunks: list[Chunk], patience: float) -> list[Answers]:
        """Each chunk gets `patience` seconds, retries included. The first failure abandons the rest."""
        abandoned = threading.Event()
        pool = ThreadPoolExecutor(CONCURRENT_CALLS, thread_name_prefix="jev")

        def ask_one(chunk: Chunk) -> Answers:
            return self._ask(chunk, time.monotonic() + patience, abandoned)

        try:
            futures = [pool.submit(ask_one, chunk) for chunk in chunks]
            # Socket timeouts alone would let a server that trickles bytes hold the caller for ever.
            for future in as_completed(futures, patience * math.ceil(len(chunks) / CONCURRENT_CALLS)):
                future.result()
            return [future.result() for future in futures]
        except TimeoutError:
            raise self._failure("did not answer in time") from None
        finally:
            abandoned.set()
            pool.shutdown(wait=False, cancel_futures=True)

    def _ask(self, chunk: Chunk, deadline: float, abandoned: threading.Event) -> Answers:
        questions = {f"q{position}": question for position, question in enumerate(chunk.questions)}
        body = encode({"model": self.endpoint.model, "state": chunk.state, "questions": questions})
        response = self._post_with_retries(body, deadline, abandoned)
        if response.is_success:
            return parse_reply(response.content, questions)
        if response.status_code != 400 or b"max_tokens_exceeded" not in response.content:
            raise self._failure(self._describe(response))
        if smaller := shrink(chunk):
            return join([self._ask(part, deadline, abandoned) for part in smaller])
        raise self._failure("found a single question too long for its context")

    def _post_with_retries(self, body: bytes, deadline: float, abandoned: threading.Event) -> httpx.Response:
        outcome = self._post(body, deadline)
        for attempt in range(self._retries):
            wait = wait_before_retry(outcome, attempt)
            if wait is None or time.monotonic() + wait >= deadline or abandoned.wait(wait):
                break
            outcome = self._post(body, deadline)
        if isinstance(outcome, httpx.Response):
            return outcome
        if isinstance(outcome, httpx.TimeoutException):
            raise self._failure("did not answer in time")
        raise self._failure(f"could not be reached ({type(outcome).__name__})")

    def _post(self, body: bytes, deadline: float) -> httpx.Response | httpx.RequestError:
        seconds = min(ATTEMPT_SECONDS, deadline - time.monotonic())
        if seconds <= 0:
            return httpx.TimeoutException("No time is left.")
        try:
            return self._http.post(self.endpoint.url, content=body, timeout=seconds)
        except httpx.RequestError as error:
            return error

    def _describe(self, response: httpx.Response) -> str:
        description = f"answered HTTP {response.status_code}"
        if response.is_redirect:
            description += ": redirects are not followed"
        elif cause := CAUSES.get(response.status_code):
            description += ": " + cause.format(variable=self.endpoint.variable, model=self.endpoint.model)
        request_id = response.headers.get("x-typesafe-request-id", "")
        return (
            f"{description} (request {request_id})"
            if re.fullmatch(r"[\w-]{1,64}", request_id)
            else description
        )

    def _failure(self, what: str) -> JudgeUnavailable:
        return JudgeUnavailable(f"Jev at {httpx.URL(self.endpoint.url).host} {what}.")
