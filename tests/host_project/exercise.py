"""Runs inside the host project, after the example in docs/django.md."""

from contextlib import suppress

from accounts.models import Account
from django.contrib.staticfiles import finders
from django.db import transaction
from django.test import Client

from memories import services
from memories.services.base.keys import KeyRequest, create_key

access = services.Access.to_space()

with suppress(ZeroDivisionError), transaction.atomic():
    services.remember(access, "I keep a tortoise.", user_id="ilse", force=True)
    assert "tortoise" in services.select(access, "my tortoise", user_id="ilse").prompt
    raise ZeroDivisionError
services.remember(access, "I keep bees.", user_id="ilse", force=True)
assert "tortoise" not in services.select(access, "my tortoise", user_id="ilse").prompt
assert "bees" in services.select(access, "my bees", user_id="ilse").prompt

client = Client()
headers = {"Authorization": f"Bearer {create_key(access, KeyRequest(name='host'))}"}
assert "I keep bees." in client.get("/memory/api/v1/memories?user_id=ilse", headers=headers).text
assert client.get("/memory/").url.startswith("/memory/login/")
client.force_login(Account.objects.create(email="mira@example.org", is_staff=True, is_superuser=True))
assert "I keep bees." in client.get("/memory/facts/").text
assert "I keep bees." in client.get("/admin/memories/memory/").text
assert finders.find("memories/dashboard.css")
print("exercised")
