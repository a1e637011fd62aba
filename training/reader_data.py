"""The reader's training chats: written ones, ones put together from them, and public ones."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from training.corpus import DATA, ENGLISH, PublicData, labelled_pairs, read_jsonl, read_lines, stable_stores

SPAN = re.compile(r"\[\[([a-z])(\d?) (.+?)\]\](?!\])", re.S)
LEAD_IN = re.compile(r"\(\((\d) (.+?)\)\)(?!\))", re.S)
# Marks for texts that have no written spans. `c` is a claim of unknown kind or a request to forget,
# `w` holds one somewhere, `n` holds none but may be borrowed, and `u` is unknown.
REPEATED = ("en-harder-15", "en-passing-01", "mixed-03")
KEPT, BORROWED = "fearst", "b"
CLAUSE_BREAK = re.compile(r"[,;:.!?] |[\n，。、،?？]| (?:and|but|so) ")
BEFORE_A_CLAIM = re.compile(
    r".*(?:[.!?] |(?:speaking of|on another note|reminds me|you know)[^,.!?]*, )", re.I
)
SENTENCE_END = re.compile(r"[.!?;](?: |$)|$")
# Commands of these intents often tell a name, a standing wish or something that happened.
TELLING_INTENTS = re.compile(
    "^change_|lost|damaged|pto_request$|travel_notification|whisper|insurance_change"
)


class Chat(NamedTuple):
    """Marked turns, each with its `U: ` or `A: `. The last is the one to learn from."""

    language: str
    turns: list[str]

    @property
    def message(self) -> str:
        return self.turns[-1][3:]

    @property
    def marks(self) -> set[str]:
        return {mark for mark, _, _ in SPAN.findall(self.message)}

    def saying(self, message: str) -> "Chat":
        return self._replace(turns=[*self.turns[:-1], f"U: {message}"])


class Sources:
    def __init__(self, public: PublicData) -> None:
        self.chance = random.Random(0)
        self.written = [
            Chat(language, fields[: at + 1])
            for language, fields in read_lines("chats")
            for at, field in enumerate(fields)
            if field.startswith("U: ")
        ]
        self.openers: dict[str, list[str]] = defaultdict(list)
        self.claims: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for chat in self.written:
            if len(chat.turns) == 1 and chat.marks <= set(KEPT) and "((" not in chat.message:
                self.openers[chat.language].append(chat.message)
                self.claims[chat.language] += [(mark, text) for mark, _, text in SPAN.findall(chat.message)]
        self.sentences = [
            _alone(_holding_a_claim(row["text"]) if row["durable"] else f"[[n {row['text']}]]")
            for row in read_jsonl(DATA / "durability.jsonl")
        ]
        facts = {fact for store in stable_stores() for fact in store["facts"]}
        facts |= {pair["old"] for pair in labelled_pairs()}
        self.facts = [_alone(_holding_a_claim(fact)) for fact in sorted(facts)]
        self.told = [
            _alone(_holding_a_claim(text), line.language)
            for folder, label in (("changes", "S"), ("needs", "F"))
            for line in read_lines(folder)
            for text in line.labelled(label)
            if " » " not in text
        ]
        self.commands = [_alone(r["text"]) for r in public.clinc() if not TELLING_INTENTS.search(r["intent"])]
        self.orders = [chat for row in public.taskmaster() for chat in _user_turns(row["messages"])]
        memora = public.memora()
        self.idle = [c for row in memora if row["type"] == "no_memory" for c in _user_turns(row["messages"])]
        self.tastes = [chat for row in memora if row["type"] != "no_memory" for chat in _told_item(row)]
        self.replies = [m["content"] for row in memora for m in row["messages"] if m["role"] == "assistant"]
        self.replies += [turn[3:] for chat in self.written for turn in chat.turns if turn.startswith("A: ")]
        self.replies = [reply for reply in self.replies if "?" not in reply and "？" not in reply]

    def epoch(self) -> list[Chat]:
        """All written chats, and a fresh draw of the rest."""
        draw = self._draw
        borrowed = [chat for chat in self.written if BORROWED in chat.marks]
        first_turns = [chat for chat in self.written if len(chat.turns) == 1]
        chats = [
            *map(self._in_a_longer_chat, [*self.written, *draw(self.sentences, 4500)]),
            *map(self._with_other_words, draw(borrowed, 600)),
            *map(self._after_other_messages, draw(first_turns, 900)),
            *map(self._as_a_list_of_claims, draw(self.written, 600)),
            *draw(self.facts, 700),
            *draw(self.told, 2200),
            *draw(self.commands, 700),
            *draw(self.orders, 300),
            *draw(self.idle, 400),
            *self.tastes,
        ]
        return [chat.saying(self._retyped(chat.message)) for chat in chats]

    def last_epoch(self) -> list[Chat]:
        """Part of an epoch, with more of the kinds that earlier ones leave wrong."""
        repeated = [
            Chat(line.language, line.fields) for name in REPEATED for line in read_lines("chats", name)
        ]
        questions = [text for text in self.openers[ENGLISH] if text.endswith("?") and "[[" not in text]
        after_a_question = [
            chat.saying(f"{self.chance.choice(questions)} {chat.message}")
            for chat in map(self._as_a_list_of_claims, [_alone("")] * 250)
        ]
        borrowed = [chat for chat in self.written if BORROWED in chat.marks and len(chat.turns) == 1]
        after_a_fact = [
            Chat(
                chat.language,
                [f"U: {_capital(self.chance.choice(self.claims[chat.language])[1])}.", *chat.turns],
            )
            for chat in [*self._draw(borrowed, 700), *(c for c in repeated * 3 if BORROWED in c.marks)]
        ]
        extra = [*repeated * 3, *after_a_question, *after_a_fact, *self._draw(self.facts, 700)]
        chats = self.epoch()
        return [
            *self._draw(chats, len(chats) * 2 // 5),
            *(chat.saying(self._retyped(chat.message)) for chat in extra),
        ]

    def _draw(self, chats: list[Chat], count: int) -> list[Chat]:
        return self.chance.sample(chats, min(count, len(chats)))

    def _in_a_longer_chat(self, chat: Chat) -> Chat:
        """Written chats are short, and in real ones most turns before a message have no bearing on it."""
        chance, turns = self.chance, chat.turns
        if len(turns) > 2 or chance.random() > 0.22:
            return chat
        earlier, reply = f"U: {chance.choice(self.openers[chat.language])}", chance.choice(self.replies)
        if len(turns) == 1:
            return chat._replace(turns=[*chance.choice(([earlier], [earlier, f"A: {reply}"])), *turns])
        if turns[0].startswith("A: "):
            return chat._replace(turns=[earlier, f"A: {reply} {turns[0][3:]}", turns[1]])
        return chat._replace(turns=[turns[0], f"A: {reply}", turns[1]])

    def _with_other_words(self, chat: Chat) -> Chat:
        """Puts claims that are kept elsewhere among borrowed words, so only the frame tells them apart."""
        chance = self.chance

        def borrowed(span: re.Match[str]) -> str:
            if span[1] != BORROWED:
                return span[0]
            count = chance.choices((1, 2, 4, 9, 28), (8, 6, 3, 1.2, 0.5))[0]
            claims = [f"{_capital(text)}." for _, text in chance.choices(self.claims[chat.language], k=count)]
            words = span[3].split(" ")
            breaks = [at + 1 for at, word in enumerate(words[:-1]) if word.endswith((".", ",", "!"))]
            cut = chance.choice(breaks) if breaks else len(words) // 2
            return f"[[b {' '.join([*words[:cut], *claims, *words[cut:]])}]]"

        return chat.saying(SPAN.sub(borrowed, chat.message))

    def _as_a_list_of_claims(self, chat: Chat) -> Chat:
        """The same sentences with no frame around them are the user's own."""
        count = self.chance.choices((1, 2, 3, 6, 20), (5, 8, 4, 1.5, 0.3))[0]
        claims = self.chance.choices(self.claims[chat.language], k=count)
        joint = self.chance.choice((" ", " ", " ", "\n"))
        return _alone(joint.join(f"[[{mark} {_capital(text)}]]." for mark, text in claims), chat.language)

    def _after_other_messages(self, chat: Chat) -> Chat:
        """Several messages as one. The chat's own comes last, since borrowed words may have no clear end."""
        chance = self.chance
        count = 1 if not chat.marks <= set(KEPT) else chance.choices((1, 2, 4, 16), (12, 6, 2, 0.4))[0]
        parts = [_ended(message) for message in chance.choices(self.openers[chat.language], k=count)]
        return chat.saying(chance.choice((" ", " ", " ", "\n", "\n\n")).join([*parts, chat.message]))

    def _retyped(self, message: str) -> str:
        """Varies case and punctuation, which tell where a text came from but not what it is worth."""
        chance = self.chance
        if chance.random() < 0.12:
            message = message.lower().replace("'", chance.choice(("", "'", "’")))
        elif chance.random() < 0.12:
            message = re.sub(r"^(\[\[\w\d? )?(\w)", lambda m: (m[1] or "") + m[2].upper(), message)
        if chance.random() < 0.25:
            bare = re.sub(r"[.?。？](\]\])?$", r"\1", message)
            message = _ended(message) if bare == message else bare or message
        return message


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _ended(message: str) -> str:
    return f"{message}." if message.removesuffix("]]")[-1].isalnum() else message


def _holding_a_claim(text: str) -> str:
    """A text of one clause is all claim."""
    body = text.rstrip(".!。！")
    if CLAUSE_BREAK.search(body) or not body:
        return f"[[w {text}]]"
    return f"[[c {body}]]{text[len(body) :]}"


def _alone(message: str, language: str = ENGLISH) -> Chat:
    return Chat(language, [f"U: {message}"])


def _user_turns(messages: list[dict[str, Any]]) -> Iterator[Chat]:
    turns = [f"{message['role'][0].upper()}: {message['content']}" for message in messages]
    return (Chat(ENGLISH, turns[: at + 1]) for at, turn in enumerate(turns) if turn.startswith("U: "))


def _told_item(row: dict[str, Any]) -> Iterator[Chat]:
    """Memora names a taste or a goal, but not its span. The rest of the name's sentence stands in for it."""
    item = row["details"]["item"]
    name = re.compile(rf"\b{re.escape(f'{item:,}' if isinstance(item, int) else str(item))}\w*", re.I)
    shared = {message["content"] for message in row["messages"] if message["share_memory"]}
    for chat in _user_turns(row["messages"]):
        if chat.message in shared and (found := name.search(chat.message)):
            text, before = chat.message, BEFORE_A_CLAIM.match(chat.message[: found.start()])
            start, end = before.end() if before else 0, SENTENCE_END.search(text, found.end()).start()
            rest = (
                f"[[u {text[end:]}]]"
                if re.search(r"used to|now|lately|instead", text[end:], re.I)
                else text[end:]
            )
            if not re.search("used to", text[:start]):
                yield chat.saying(f"{text[:start]}[[c {text[start:end]}]]{rest}")
            return
