"""Looking drafts up in the store before the judge is asked, to learn which of them it must see."""

from functools import partial
from uuid import UUID

from memories.cores import on_all_cores
from memories.models import Owner, lookups
from memories.services.base.access import Access
from memories.services.gates.write.drafts import Draft, group_by_user
from memories.services.gates.write.rules import KnownTexts, Rule, may_be_renewed, stored_like, why_unjudged
from memories.services.store.teams import teammates_of


def look_up(access: Access, drafts: list[Draft]) -> None:
    by_user = group_by_user(drafts)
    owners = {owner.user_id: owner for owner in access.find_owners(by_user)}
    for user_id, own in by_user.items():
        if owner := owners.get(user_id):
            _discount_team_lines(access, owner, own)
        _mark_for_judge(owner, own)
    # Encode now, not while holding the lock.
    on_all_cores([partial(getattr, d, "features") for d in drafts if d.is_new and not d.secret])


def _discount_team_lines(access: Access, owner: Owner, drafts: list[Draft]) -> None:
    """A line that `select` took from another user's facts says nothing new of this user."""
    bulleted = [draft for draft in drafts if draft.echo]
    if not bulleted:
        return
    for teammate in teammates_of(access, owner):
        theirs = KnownTexts(stored_like(teammate, bulleted))
        for draft in bulleted:
            assert draft.echo is not None
            draft.echo = draft.echo.without({row.digest for row in theirs.quoted(draft.echo.digests)})


def _mark_for_judge(owner: Owner | None, drafts: list[Draft]) -> None:
    known = KnownTexts(stored_like(owner, drafts) if owner else ())
    holders = lookups.key_holders(owner.pk, [draft.key for draft in drafts if draft.key]) if owner else []
    held_keys = {(holder.key, holder.group) for holder in holders}
    ids: dict[tuple[str, str, str], UUID] = {}
    # Whether an earlier draft of the batch may evict a fact that a later one says again.
    store_may_change = False
    for draft in drafts:
        same, rule = known.same_as(draft), known.rule_for(draft)
        draft.owner, draft.is_new = owner, same is None
        draft.id = ids.setdefault(draft.identity, same.id if same else draft.id)
        if rule is Rule.FORGET:
            draft.asks_to_forget = draft.needs_comparing = True
        if rule in (Rule.FORGET, Rule.OFF_THE_RECORD):
            draft.is_new = False
        elif rule is Rule.ECHO or why_unjudged(draft, key_is_held=(draft.key, draft.group) in held_keys):
            store_may_change |= bool(draft.key)
        elif rule is Rule.NEW:
            draft.needs_durability = draft.needs_comparing = True
        elif same is not None and (not draft.is_imported or draft.is_dated_after(same)):
            draft.needs_comparing = may_be_renewed(same) or store_may_change
        store_may_change |= draft.needs_comparing
