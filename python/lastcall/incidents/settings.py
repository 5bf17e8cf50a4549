from dataclasses import dataclass


@dataclass(frozen=True)
class HistorySettings:
    retention: float
    limit: int
    namespace_limit: int
