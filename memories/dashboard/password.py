"""Changing one's own password, which needs neither staff status nor a membership."""

from typing import Any

from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_post_parameters

from memories.dashboard.shell import guarded, show
from memories.errors import RateLimited
from memories.services.base import logins

JUST_CHANGED = "memories_password_changed"


class ThrottledPasswordForm(PasswordChangeForm):
    """A browser that was left logged in must not allow more guesses than the login page does."""

    def __init__(self, request: Any) -> None:
        super().__init__(request.user, request.POST if request.method == "POST" else None)
        self.address = request.META.get("REMOTE_ADDR", "")

    def clean_old_password(self) -> str:
        try:
            attempt = logins.begin_attempt(self.user.get_username(), self.address)
        except RateLimited as error:
            raise ValidationError(str(error), code=RateLimited.code) from None
        password = super().clean_old_password()
        logins.succeed(attempt)
        return password


@guarded
@sensitive_post_parameters()
def password(request: HttpRequest) -> HttpResponse:
    if not request.user.is_authenticated:
        return redirect_to_login(request.path, reverse("memories:login"))
    # A password would let a person in after their provider has shut them out.
    form = ThrottledPasswordForm(request) if request.user.has_usable_password() else None
    if form is not None and form.is_valid():
        update_session_auth_hash(request, form.save())
        request.session[JUST_CHANGED] = True
        return HttpResponseRedirect(request.path)
    is_changed = request.session.pop(JUST_CHANGED, False)
    return show(request, None, "accounts/password.html", form=form, is_changed=is_changed)


urlpatterns = [path("password/", password, name="password")]
