"""By what the reading commands judge: the installed controller's settings and policy, with the caller's over them."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from lastcall import _core
from lastcall.errors import InputError, LastcallError
from lastcall.kube.selection import DEFAULT_SELECTOR, Selection
from lastcall.library.policy import Policy, compiled, spelled

if TYPE_CHECKING:
    from lastcall.kube.client import Client
    from lastcall.library.installation import Installation, Namespaces

NONE = "none"


@dataclass(frozen=True)
class EffectivePolicy:
    policy: _core.Policy
    selection: Selection
    installation: str | None = None
    remark: str | None = None
    """One line, if the installed controller may judge otherwise."""


@dataclass(frozen=True)
class Overrides:
    """What the caller has asked for."""

    policy: Policy
    given: frozenset[str] = frozenset()
    """The names of the settings in it that are not merely defaults."""
    namespace_selector: str = ""
    installation: str | None = None
    """NAMESPACE/NAME, or none. Otherwise it is searched for."""

    def __post_init__(self) -> None:
        if self.names_an_installation and not re.fullmatch("[a-z0-9-]+/[a-z0-9][a-z0-9.-]*", self.installation or ""):
            raise InputError("the installation must be NAMESPACE/NAME, such as lastcall/lastcall, or none")

    @property
    def names_an_installation(self) -> bool:
        return self.installation not in (None, NONE)

    def alone(self) -> EffectivePolicy:
        selection = Selection((), (), DEFAULT_SELECTOR, self.namespace_selector)
        return EffectivePolicy(selection.applied_to(compiled(self.policy)), selection)

    async def over_the_installed(self, client: "Client", namespaces: "Namespaces") -> EffectivePolicy:
        from lastcall.library import installation

        alone = self.alone()
        if self.installation == NONE:
            return alone
        if self.installation:
            return self._over(await installation.named(client, *self.installation.split("/")))
        try:
            found = await installation.watching(client, namespaces)
            effective = self._over(found[0]) if found else alone
        except LastcallError as error:
            remark = f"assuming the defaults, as the installed settings cannot be read: {error}. See --installation"
            return replace(alone, remark=remark)
        if others := ", ".join(map(str, found[1:4])):
            return replace(effective, remark=f"judging as {found[0]} does, and not as {others}. See --installation")
        return effective

    def _over(self, installed: "Installation") -> EffectivePolicy:
        given = {name: text for name, text in spelled(self.policy).items() if name in self.given}
        selection = replace(
            installed.selection, namespace_selector=self.namespace_selector or installed.selection.namespace_selector
        )
        try:
            policy = _core.Policy(installed.settings)
            if installed.policy_file and not self.policy.file:
                policy = policy.with_file(installed.policy_file)
            policy = policy.overridden(given)
            if self.policy.file:
                policy = policy.with_file(self.policy.file.text)
            policy = selection.applied_to(policy.overridden({"dry-run": "true"} if installed.dry_run else {}))
        except ValueError as error:
            raise InputError(f"the installation {installed} has a mistake: {error}") from None
        if selection.namespaces:
            policy = policy.or_elsewhere(selection.applied_to(compiled(self.policy)))
        return EffectivePolicy(policy, selection, str(installed))
