"""An OpenID Connect provider on loopback, which lets in whoever `person` describes.

It refuses a wrong client secret, redirect address or PKCE verifier, and a code that was used.
"""

import json
import secrets
import threading
import time
from base64 import b64encode, urlsafe_b64encode
from hashlib import sha256
from urllib.parse import parse_qsl, urlencode
from wsgiref.simple_server import WSGIRequestHandler, make_server

from joserfc import jwt
from joserfc.jwk import ECKey

CLIENT_ID, CLIENT_SECRET = "jevmemory", "loopback-secret"


def new_key():
    return ECKey.generate_key("P-256", {"kid": "only"})


class Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


class OIDCServer:
    def __init__(self):
        self.person = {"sub": "248289761001", "email": "ines@example.com", "email_verified": True}
        self.in_id_token = {}  # claims that are added to it, or replace the right ones
        self.published_key = self.signing_key = new_key()
        self.is_down = False
        self._asked = {}

    def __enter__(self):
        self._server = make_server("127.0.0.1", 0, self._application, handler_class=Quiet)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def environ(self):
        return {
            "JEVMEMORY_OIDC_ISSUER": self.url,
            "JEVMEMORY_OIDC_CLIENT_ID": CLIENT_ID,
            "JEVMEMORY_OIDC_CLIENT_SECRET": CLIENT_SECRET,
        }

    def _application(self, request, start_response):
        if request["PATH_INFO"] == "/authorize":
            start_response(
                "302 Found", [("Location", self._authorize(dict(parse_qsl(request["QUERY_STRING"]))))]
            )
            return []
        status, body = ("503 Service Unavailable", {}) if self.is_down else self._answer(request)
        start_response(status, [("Content-Type", "application/json")])
        return [json.dumps(body).encode()]

    def _authorize(self, asked):
        code = secrets.token_hex(8)
        self._asked[code] = asked
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def _answer(self, request):
        match request["PATH_INFO"]:
            case "/.well-known/openid-configuration":
                return "200 OK", {
                    "issuer": self.url,
                    "authorization_endpoint": f"{self.url}/authorize",
                    "token_endpoint": f"{self.url}/token",
                    "userinfo_endpoint": f"{self.url}/userinfo",
                    "jwks_uri": f"{self.url}/keys",
                    "response_types_supported": ["code"],
                    "subject_types_supported": ["public"],
                    "id_token_signing_alg_values_supported": ["ES256"],
                }
            case "/keys":
                return "200 OK", {"keys": [self.published_key.as_dict(private=False)]}
            case "/userinfo" if request.get("HTTP_AUTHORIZATION") == "Bearer loopback-token":
                return "200 OK", self.person
            case "/token":
                return self._token(request)
        return "404 Not Found", {}

    def _token(self, request):
        form = dict(parse_qsl(request["wsgi.input"].read(int(request["CONTENT_LENGTH"])).decode()))
        if (
            request.get("HTTP_AUTHORIZATION")
            != f"Basic {b64encode(f'{CLIENT_ID}:{CLIENT_SECRET}'.encode()).decode()}"
        ):
            return "401 Unauthorized", {"error": "invalid_client"}
        asked = self._asked.pop(form.get("code"), {})
        challenge = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).rstrip(b"=").decode()
        if (asked.get("code_challenge"), asked.get("redirect_uri")) != (challenge, form["redirect_uri"]):
            return "400 Bad Request", {"error": "invalid_grant"}
        now = int(time.time())
        claims = {"iss": self.url, "sub": self.person["sub"], "aud": CLIENT_ID, "nonce": asked["nonce"]}
        claims |= {"iat": now, "exp": now + 300} | self.in_id_token
        id_token = jwt.encode({"alg": "ES256", "kid": "only"}, claims, self.signing_key)
        return "200 OK", {"access_token": "loopback-token", "token_type": "Bearer", "id_token": id_token}
