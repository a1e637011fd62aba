import httpx

from tests.support.agent import ok


class Caller(httpx.Client):
    """Calls the routes under /mem0. The named methods expect success."""

    def __init__(self, key, transport):
        headers = {"Authorization": f"Token {key}"}
        super().__init__(base_url="http://localhost/mem0", headers=headers, transport=transport)
        self.key = key

    def send_add(self, *texts, **options):
        messages = [{"role": "user", "content": text} for text in texts]
        return self.post("/v3/memories/add/", json={"messages": messages, **options})

    def add(self, *texts, **options):
        return ok(self.send_add(*texts, **options))["results"]

    def store(self, text, **options):
        """Force a memory in and return its id."""
        return self.add(text, infer=False, **options)[0]["id"]

    def memory(self, id):
        return ok(self.get(f"/v1/memories/{id}/"))

    def update(self, id, **body):
        return ok(self.put(f"/v1/memories/{id}/", json=body))

    def listed(self, filters, **options):
        return ok(self.post("/v3/memories/", json={"filters": filters, **options}))["results"]

    def found(self, query, filters, **options):
        body = {"query": query, "filters": filters, **options}
        return ok(self.post("/v3/memories/search/", json=body))["results"]


def texts(records):
    return sorted(record["memory"] for record in records)


def refusal(response):
    """The status and message of an error reply."""
    return response.status_code, response.json()["detail"]
