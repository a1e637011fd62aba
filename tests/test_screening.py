import json
import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memories.screening import MASK, find_secret, mask_secrets

generator = random.Random(7)


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(generator.choices(alphabet, k=length))


def pem(label):
    return f"-----BEGIN {label}-----\n{noise(64)}\n{noise(64)}\n-----END {label}-----"


TOKENS = [
    ("AWS access key", "AKIA" + noise(16, string.ascii_uppercase)),
    ("GitHub token", "ghp_" + noise(36)),
    ("GitHub token", f"github_pat_{noise(22)}_{noise(59)}"),
    ("jevmemory key", "jvm_" + noise(64, "0123456789abcdef")),
    ("GitLab token", "glpat-" + noise(20)),
    ("Slack token", f"xoxb-{noise(12, string.digits)}-{noise(24)}"),
    ("Stripe key", "sk_live_" + noise(24)),
    ("Google credential", "AIza" + noise(35)),
    ("SendGrid key", f"SG.{noise(22)}.{noise(43)}"),
    ("Telegram bot token", f"{noise(9, string.digits)}:AA{noise(33)}"),
    ("JSON web token", f"eyJ{noise(20)}.eyJ{noise(40)}.{noise(43)}"),
    ("API key", "sk-" + noise(48)),
    ("API key", "sk-ant-api03-" + noise(90)),
    ("API key", "hf_" + noise(34)),
    ("API key", "npm_" + noise(36)),
    ("webhook URL", f"hooks.slack.com/services/{noise(9)}/{noise(9)}/{noise(24)}"),
    ("private key", pem("RSA PRIVATE KEY")),
    ("private key", pem("PGP PRIVATE KEY BLOCK")),
]

LABELLED = [
    ("My router password is {}", "plum-Kettle-58"),
    ("My password is {}.", "swordfish"),
    ("my password is {} and I never change it", "sunshine"),
    ("The password for the staging database is {}", "Tr0ub4dor&3"),
    ("The wifi password's {}", "otter99"),
    ('The Wi-Fi password is "{}".', "blue otter lamp"),
    ("My passphrase is {}", "correct horse battery staple"),
    ("My password is now {}", "plum-kettle-otter"),
    ("I changed my email password to {} yesterday", "Otter#2291"),
    ("My password has been changed to {}", "otter22"),
    ("Log in as admin with password {}", "hunter2hunter"),
    ("{} is my laptop password", "plum-Kettle-58"),
    ("Use {} as the password.", "plum-Kettle-58"),
    ("Password: {}", "swordfish"),
    ("**Password:** {}", "otter22"),
    ("Password for the NAS: {}", "otter22"),
    ("My bank PIN is {}.", "4821"),
    ("The PIN for my debit card is {}", "4821"),
    ("I changed my PIN to {}", "4821"),
    ("card pin {}", "4821"),
    ("The garage code is {}", "90 12 44"),
    ("The combination to my bike lock is {}", "4821"),
    ("Remember my password, it's {}", "otter22"),
    ("The password, which I changed today, is {}", "otter22"),
    ("<password>{}</password>", "otter22"),
    ("The key for the weather API is {}", noise(32)),
    ("My seed phrase is {}", "able about above acid actor add age air all alley also arm"),
    ("Mein Passwort ist {}", "Otter2291"),
    ("Мой пароль: {}", "otter22"),
    ("我的密码是{}。", "otter22"),
    ("export BILLING_TOKEN={}", noise(32)),
    ("export BILLING_TOKEN={}", noise(32, string.ascii_lowercase)),
    ("export BILLING_TOKEN='{}' && make", noise(32)),
    ("AWS_SECRET_ACCESS_KEY={}", noise(40)),
    ("PGPASSWORD={} psql", "otter22"),
    ("DB_PASS={}\nDB_PORT=5432", "swordfish"),
    ("mysql --password={} shop", "otter22"),
    ("Server=db;Password={};Port=1433", "otter22"),
    ("My API key is {}.", noise(32, "0123456789abcdef")),
    ("X-Api-Key: {}", noise(24)),
    ('{{"clientSecret": "{}", "n": 1}}', noise(24)),
    ('{{\\"password\\": \\"{}\\"}}', "otter22"),
    ("https://example.com/feed?access_token={}&page=2", noise(24)),
    ("postgres://app:{}@db.example.com/shop", "swordfish"),
    ("redis://:{}@localhost:6379", "p@ss22"),
    ("Authorization: Bearer {}", noise(30)),
    ("Authorization: Basic {}", noise(22) + "=="),
    ("My bank login is ilse / {}.", "plum-Kettle-58"),
    ("DB_PASSWORD={}", "summer.time"),
    ("DB_PASSWORD={}", "Xk(92!a"),
    ("password: {}", "BlueOtter"),
    ("password=SecretStr('{}')", "otter22"),
    ("password = {}", "blue_otter22"),
    ("token: {}", "aB3xKq9ZmPw7LtRv2Yh"),
    ("My card is {}, expiry 09/29.", "4111 1111 1111 1111"),
    ("Charge {} 09/29 please", "5555-5555-5555-4444"),
    ("Amex {}", "3782 822463 10005"),
    ("我的卡号是{}。", "4111111111111111"),
    ("My social security number is {}.", "536-90-4399"),
    ("It is {}", "536-90-4399"),
    ("SSN: {}", "536904399"),
    ("Mi DNI es {}", "54362315K"),
    ("Meu CPF é {}", "390.533.447-05"),
    ("身份证{}", "360426199101010071"),
    ("codice fiscale {}", "RCCMNL83S18D969H"),
    ("Mijn BSN is {}.", "111222333"),
    ("Aadhaar {}", "2341 2341 2346"),
    ("NI number {}", "JG 10 37 59 A"),
    ("curl -s -u ilse:{} https://example.com", "swordfish"),
]

ORDINARY = [
    "I keep passwords in KeePass",
    "My password is stored in 1Password",
    "My password manager is Bitwarden.",
    "My password is too long to remember",
    "My password is 24 characters long",
    "The password is case-sensitive.",
    "The password was changed on 2024-03-01",
    "The password policy is strict",
    "The wifi password is on the fridge",
    "I reset my password every 90 days",
    "1Password is my password manager",
    "Password: required",
    "My PIN is 6 digits",
    "The LED is on pin 13",
    "We pin Django to 5.2",
    "My zip code is 94110",
    "the token budget is 800",
    "max_token=4096",
    "The token is valid for 3600 seconds",
    "The secret is patience.",
    "My API key is in the OPENAI_API_KEY variable",
    "export BILLING_TOKEN=$BILLING_TOKEN",
    "export GITHUB_TOKEN=<your token>",
    'password = os.environ["DB_PASSWORD"]',
    "token = fetch_token(user)",
    "def login(user: str, password: str):",
    "The primary_key is user_id2024",
    "The encryption key is AES-256-GCM",
    "ssh_key: ~/.ssh/id_ed25519",
    "I last changed my password 2024-03-01",
    "My passwords are gibberish",
    "PWD=/home/ilse/shop",
    "postgres://app:${DB_PASSWORD}@db/shop",
    "The docs are at https://example.com:8443/a@b",
    "The API uses bearer authentication",
    "I use sk-learn-compatible-estimators",
    "The file starts with -----BEGIN PRIVATE KEY-----",
    f"The fix is in commit {noise(40, '0123456789abcdef')}",
    "The tenant id is 3f2b8c1e-7a4d-4e0b-9c55-0d1e2f3a4b5c",
    pem("PUBLIC KEY"),
    "password: SecretStr",
    "def change(user: bytes, passwd: bytes, pin: Code | None = None):",
    "const token = response2.data",
    "const password = req.body.pw;",
    'password = models.CharField(_("password"), max_length=128)',
    "connect(password=db_pw, token=oauth2_value)",
    '"s3_key":"reports/2024/a1b2c3d4e5f6a7b8.pdf"',
    {"s3_key": "uploads/a1b2c3d4e5f6a7b8c9d0", "order_id": 4111111111111111},
    "The login page is /accounts/login2fa",
    "Order 4111 1111 1111 1112 has shipped",
    "x = 0.4111111111111111",
    "It ran at 1718000000000007, call 415-555-0132 or 000-12-3456",
    "Invoice 536904399",
    "My card ends in 1111",
    {"token": 800, "pin": True, "key": "home_city", "password": "", "next_page_token": noise(24)},
    {"password": {"type": "string", "description": "The account's password"}},
]


@pytest.mark.parametrize(("kind", "token"), TOKENS, ids=[kind for kind, _ in TOKENS])
def test_a_token_is_known_by_its_shape(kind, token):
    assert find_secret(f"Deploy with {token} tonight") == kind
    assert mask_secrets(f"Deploy with {token} tonight") == (f"Deploy with {MASK} tonight", 1)
    assert json.loads(mask_secrets(json.dumps(f"first\n{token}"))[0]) == f"first\n{MASK}"


@pytest.mark.parametrize(("template", "secret"), LABELLED, ids=[template for template, _ in LABELLED])
def test_only_the_labelled_value_is_masked(template, secret):
    assert find_secret(template.format(secret))
    assert mask_secrets(template.format(secret)) == (template.format(MASK), 1)
    assert find_secret(template.format(MASK)) is None


@pytest.mark.parametrize("value", ORDINARY, ids=lambda value: str(value)[:40])
def test_ordinary_facts_pass(value):
    assert find_secret(value) is None
    assert mask_secrets(value) == (value, 0)


def test_secrets_are_found_in_fields_nested_values_and_keys():
    first, second = "ghp_" + noise(36), "ghp_" + noise(36)
    data = {"db": {"password": "x9 otter", "port": 5432}, "card_pin": 4821, "seen": [{first: 1, second: 2}]}

    assert [find_secret({key: item}) for key, item in data.items()] == ["password", "PIN", "GitHub token"]
    assert mask_secrets(data) == (
        {"db": {"password": MASK, "port": 5432}, "card_pin": MASK, "seen": [{MASK: 1, f"{MASK} 1": 2}]},
        4,
    )
    assert data["card_pin"] == 4821


def test_a_fields_name_gives_a_number_away():
    data = {"ssn": 536904399, "card_number": 4111111111111111, "invoice": 536904399}
    assert mask_secrets(data) == ({"ssn": MASK, "card_number": MASK, "invoice": 536904399}, 2)


def test_a_secret_that_two_rules_find_counts_once():
    assert mask_secrets(f"GITHUB_TOKEN=ghp_{noise(36)}") == (f"GITHUB_TOKEN={MASK}", 1)


FRAGMENTS = ["password", "PIN", "_TOKEN", " is ", " my ", "=", ":", '"', " ", "\n", "://", "@", "4821", "İ"]
texts = st.lists(st.sampled_from([*FRAGMENTS, TOKENS[1][1]]) | st.text(max_size=6), max_size=10).map("".join)
documents = st.recursive(
    texts | st.none() | st.booleans() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(documents)
def test_masking_changes_a_value_exactly_when_it_holds_a_secret(value):
    masked, count = mask_secrets(value)

    assert (count > 0) == (find_secret(value) is not None) == (masked != value)
