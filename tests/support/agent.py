import httpx


class Agent:
    """Calls the API. The HTTP verbs return the response; the rest expect success and return its JSON."""

    def __init__(self, key, url="http://localhost", transport=None, user_id="ilse"):
        self.key, self.user_id = key, user_id
        self.http = httpx.Client(
            base_url=f"{url}/api/v1",
            headers={"Authorization": f"Bearer {key}"},
            transport=transport,
            timeout=60,
        )

    def get(self, path, **query):
        return self.http.get(path, params=query)

    def post(self, path, **body):
        return self.http.post(path, json=body)

    def patch(self, path, **body):
        return self.http.patch(path, json=body)

    def delete(self, path, **query):
        return self.http.delete(path, params=query)

    def remember(self, text, **options):
        return ok(self.post("/memories", **{"user_id": self.user_id, "text": text, **options}))

    def store(self, text, **options):
        """Force a fact in and return it."""
        return self.remember(text, force=True, **options)["memory"]

    def batch(self, texts, **options):
        items = [{"user_id": self.user_id, "text": text, **options} for text in texts]
        return ok(self.post("/memories/batch", items=items))["results"]

    def select(self, state, **options):
        return ok(self.post("/select", **{"user_id": self.user_id, "state": state, **options}))

    def selected(self, state, **options):
        return [memory["text"] for memory in self.select(state, **options)["memories"]]

    def compact(self, **options):
        return ok(self.post("/compact", **{"user_id": self.user_id, **options}))

    def memory(self, memory):
        return ok(self.get(f"/memories/{memory['id']}"))

    def texts(self, **query):
        page = ok(self.get("/memories", **{"user_id": self.user_id, "limit": 200, **query}))
        return [memory["text"] for memory in page["items"]]


def ok(response):
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json() if response.content else None


def refusal(response):
    """The status and code of an error reply."""
    return response.status_code, response.json()["error"]["code"]
