from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.utils import timezone

from apps.accounts.names import LONGEST_NAME, validate_account_name
from apps.clusters.credentials import CredentialField
from apps.clusters.leases import Leased
from apps.clusters.models import Cluster


class Role(models.TextChoices):
    """Each may do all that those before it may."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"


class Principal(models.Model):
    """Whoever makes a request: an account or a token."""

    role = models.CharField(max_length=16, choices=Role, default=Role.VIEWER)
    tenant = models.CharField(
        max_length=255, blank=True, help_text="May also act on this tenant's topologies."
    )
    manages = models.CharField(
        max_length=255,
        blank=True,
        default="",
        help_text="May divide this tenant's guarantee among its children.",
    )
    # A flag of its own, so that losing the last of its clusters leaves it with none, and not with all.
    limited = models.BooleanField(default=False)
    limited_to = models.ManyToManyField(Cluster, blank=True, related_name="limited_%(class)ss")
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        abstract = True

    @property
    def actor(self) -> str:
        """The name in the audit."""
        raise NotImplementedError

    def clusters(self) -> models.QuerySet[Cluster]:
        """Where its role, `tenant` and `manages` hold. It must not learn that any other cluster exists."""
        return self.limited_to.all() if self.limited else Cluster.objects.all()

    def may_see(self, cluster: Cluster) -> bool:
        return not self.limited or self.clusters().filter(pk=cluster.pk).exists()

    @property
    def is_site_admin(self) -> bool:
        """Whether it may make clusters, and see and change what belongs to none, such as accounts."""
        return self.has_role(Role.ADMIN) and not self.limited

    def has_role(self, role: str) -> bool:
        """On its own clusters."""
        return Role.values.index(self.role) >= Role.values.index(role)

    def grant(self) -> dict[str, Any]:
        """Its rights, as the audit records them."""
        grant: dict[str, Any] = {"role": str(self.role), "tenant": self.tenant}
        if self.manages:
            grant["manages"] = self.manages
        if self.limited:
            grant |= {"limited": True, "clusters": [cluster.name for cluster in self.clusters()]}
        return grant

    def may_act_for(self, tenant: str) -> bool:
        return self.has_role(Role.OPERATOR) or (bool(self.tenant) and self.tenant == tenant)


class Account(AbstractBaseUser, Principal):
    username = models.CharField(max_length=LONGEST_NAME, unique=True, validators=[validate_account_name])
    is_active = models.BooleanField("active", default=True)

    USERNAME_FIELD = "username"
    objects = BaseUserManager()

    class Meta:
        ordering = ["username"]

    @property
    def actor(self) -> str:
        return self.username

    @property
    def has_provider(self) -> bool:
        """Whether it signs in by OpenID Connect. Its rights then come from its groups."""
        return hasattr(self, "identity")


class Identity(Leased):
    """An account's person at the OpenID Connect provider. The lease is for asking about their groups."""

    account = models.OneToOneField(Account, models.CASCADE, related_name="identity")
    issuer = models.TextField()
    subject = models.TextField()
    groups = models.JSONField(default=list)  # only those that the settings map
    tokens = CredentialField(blank=True, disposable=True)  # `provider.Tokens`, of the latest sign-in
    asked_at = models.DateTimeField()
    confirmed_at = models.DateTimeField()
    failure = models.TextField(blank=True)  # why the last asking confirmed nothing
    ended = models.TextField(blank=True)  # why they must sign in again

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_account_per_subject")]

    def __str__(self) -> str:
        return f"the sign-in of {self.account.username}"


class Token(Principal):
    name = models.CharField(max_length=150)
    digest = models.CharField(max_length=64, unique=True)
    # A token with a cluster has no role. It is good for that cluster's exchange or, if it is
    # `reports_only`, for posting that cluster's measurements; and for nothing else.
    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, blank=True, related_name="tokens")
    reports_only = models.BooleanField(default=False)
    maker = models.ForeignKey(Account, models.PROTECT, null=True, blank=True, related_name="+")
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    is_authenticated = True  # it stands in for `request.user`

    class Meta:
        ordering = ["-id"]

    @property
    def actor(self) -> str:
        return f"token:{self.name}"
