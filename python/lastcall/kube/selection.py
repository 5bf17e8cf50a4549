"""Which pods a daemon cares about."""

from dataclasses import dataclass

from lastcall import _core
from lastcall.errors import InputError


@dataclass(frozen=True)
class Scope:
    """What one list and watch covers."""

    namespace: str | None = None
    labels: str = ""
    fields: str = ""


@dataclass(frozen=True)
class Selection:
    namespaces: tuple[str, ...]
    """None named means all."""
    excluded: tuple[str, ...]
    selector: str

    def covers(self, namespace: str) -> bool:
        return namespace in self.namespaces if self.namespaces else namespace not in self.excluded

    def compiled_selector(self) -> _core.Selector:
        try:
            return _core.Selector(self.selector)
        except ValueError as error:
            raise InputError(f"{error}; check --selector") from None

    def scopes(self, *fields: str) -> list[Scope]:
        if self.namespaces:
            return [Scope(namespace, self.selector, ",".join(fields)) for namespace in self.namespaces]
        exclusions = [f"metadata.namespace!={namespace}" for namespace in self.excluded]
        return [Scope(None, self.selector, ",".join([*fields, *exclusions]))]
