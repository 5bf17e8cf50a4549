from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class AdmissionSettings:
    cert_dir: Path
    address: tuple[str, int]
    gate: bool
    """False admits every binding at once."""
