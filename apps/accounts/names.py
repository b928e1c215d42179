"""What an account may be called."""

import unicodedata

from django.core.exceptions import ValidationError

LONGEST_NAME = 150
SIGN_ON_ACTOR = "single sign-on"
# The audit's other actors. Those of one word were always open to accounts, and stay so.
OTHER_ACTORS = (SIGN_ON_ACTOR, "command line", "first run")


def validate_account_name(name: str) -> None:
    if fault := name_fault(name):
        raise ValidationError(f"This name {fault}.", code="invalid")


def name_fault(name: str) -> str | None:
    """Why no account can have this name, as the end of a sentence."""
    if not 1 <= len(name) <= LONGEST_NAME:
        return f"must have 1 to {LONGEST_NAME} characters"
    if not name.isprintable():
        return "holds a control character, or one that cannot be seen"
    if name != name.strip():
        return "starts or ends with a space"
    # Django would turn it into the plain form, which may be someone else's name.
    if not unicodedata.is_normalized("NFKC", name):
        return "holds a variant of a plain character, such as a full-width letter"
    if name.startswith("token:") or name in OTHER_ACTORS:
        return "is one that the audit uses for a token or for the server"
    return None
