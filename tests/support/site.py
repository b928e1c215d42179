"""A running product, as the browser tests use it."""

import msgspec


class Site:
    def __init__(self, product):
        self.product, self.url, self.api = product, product.url, product.api
        self.passwords = {}

    def create_cluster(self, snapshot):
        """From a Snapshot or its JSON values. Returns once its first round has run."""
        document = msgspec.to_builtins(snapshot)
        made = self.api.post("clusters/", json=document)
        assert made.status_code == 201, made.text
        self.product.wait_for_round(document["name"])

    def password(self, role):
        """Of an account that is named after its role."""
        if role not in self.passwords:
            self.passwords[role] = self.product.manage("account", role, "--role", role)
        return self.passwords[role]

    def sign_in(self, page, role="admin"):
        page.goto("/sign-in/?next=/clusters/")
        page.get_by_label("Username").fill(role)
        page.get_by_label("Password").fill(self.password(role))
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(f"{self.url}/clusters/")
