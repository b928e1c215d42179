"""Sign-in by OpenID Connect. docs/sign-on.md has the rules."""
