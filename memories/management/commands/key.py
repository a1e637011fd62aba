from typing import Any

from django.core.management.base import CommandParser
from django.db.models import Q

from memories import limits
from memories.errors import InvalidInput, NotFound
from memories.management import base
from memories.models import ApiKey
from memories.services.base.keys import PREFIX_LENGTH, KeyRequest, create_key, revoke_key


class Command(base.Command):
    help = "Create, list and revoke API keys."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="print a new key, once")
        create.add_argument("name")
        base.add_space_option(create)
        create.add_argument("--user", help="bind the key to this user")
        create.add_argument(
            "--grant", action="append", default=[], help="another user it may read; repeatable"
        )
        create.add_argument("--read-only", action="store_true")
        create.add_argument(
            "--rate-limit", type=int, default=limits.REQUESTS_PER_SECOND, help="requests a second"
        )
        listing = actions.add_parser("list", help="show the keys, without their secrets")
        revoke = actions.add_parser("revoke", help="stop a key from working")
        revoke.add_argument("name", help="its name, its prefix or the key itself")
        for action in (listing, revoke):
            action.add_argument("--space", help="default: every space")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["action"] == "create":
            return self.create(options)
        keys = ApiKey.objects.select_related("space").order_by("created_at")
        if options["space"]:
            keys = keys.filter(space=base.shell_access(options["space"]).space)
        if options["action"] == "list":
            return self.show(list(keys))
        name = options["name"]
        return self.revoke(list(keys.filter(Q(name=name) | Q(prefix=name[:PREFIX_LENGTH]), revoked_at=None)))

    def create(self, options: dict[str, Any]) -> None:
        request = KeyRequest.parse(
            name=options["name"],
            user_id=options["user"],
            granted_users=options["grant"],
            read_only=options["read_only"],
            rate_limit=options["rate_limit"],
        )
        self.stdout.write(create_key(base.shell_access(options["space"], create=True), request))

    def show(self, keys: list[ApiKey]) -> None:
        rows = [("PREFIX", "NAME", "SPACE", "USER", "ACCESS")]
        for key in keys:
            access = "revoked" if key.revoked_at else "read-only" if key.read_only else "read-write"
            rows.append((key.prefix, key.name, key.space.name, key.user_id or "(any)", access))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            self.stdout.write("  ".join(map(str.ljust, row, widths)).rstrip())

    def revoke(self, keys: list[ApiKey]) -> None:
        if not keys:
            raise NotFound("No working key has that name or prefix. See `jevmemory key list`.")
        if len(keys) > 1:
            raise InvalidInput(
                f"Several keys have that name. Give a prefix: {', '.join(k.prefix for k in keys)}."
            )
        revoke_key(base.shell_access(keys[0].space.name), keys[0].prefix)
        self.stdout.write(f"Revoked {keys[0].prefix} ({keys[0].name}).")
