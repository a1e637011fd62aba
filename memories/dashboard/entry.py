"""Logging in and out, and choosing a user."""

from typing import Any

from django.contrib.auth import views
from django.contrib.auth.forms import AuthenticationForm
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.urls import path

from memories.conf import config
from memories.dashboard.navigation import SECTIONS
from memories.dashboard.queries.focus import Focus
from memories.dashboard.shell import guarded, page, show
from memories.errors import NotFound, RateLimited
from memories.services.base import logins
from memories.services.base.inputs import ListRequest

USERS_LISTED = 30


class ThrottledLoginForm(AuthenticationForm):
    def clean(self) -> dict[str, Any]:
        assert self.request is not None
        try:
            attempt = logins.begin_attempt(
                str(self.cleaned_data.get("username", "")), self.request.META.get("REMOTE_ADDR", "")
            )
        except RateLimited as error:
            raise ValidationError(str(error), code=RateLimited.code) from None
        cleaned = super().clean()
        if self.get_user() is not None:
            logins.succeed(attempt)
        return cleaned


class Login(views.LoginView):
    form_class = ThrottledLoginForm
    template_name = "memories/login.html"
    next_page = "memories:overview"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(has_sign_on=bool(config().oidc_issuer), **context)

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        response = super().form_invalid(form)
        if form.has_error("__all__", RateLimited.code):
            response.status_code = RateLimited.status
        return response


@page
def users(request: HttpRequest, focus: Focus, section: str) -> HttpResponse:
    if all(known.name != section for known in SECTIONS):
        raise NotFound("No such page.")
    matching = focus.users(ListRequest.parse(q=request.GET.get("q", "")).q)[:USERS_LISTED]
    return show(request, focus, "parts/users.html", users=matching, section=section)


urlpatterns = [
    path("login/", guarded(Login.as_view()), name="login"),
    path("logout/", guarded(views.LogoutView.as_view(next_page="memories:login")), name="logout"),
    path("users/<slug:section>/", users, name="user-menu"),
]
