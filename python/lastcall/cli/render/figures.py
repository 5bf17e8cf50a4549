"""Amounts, in a few characters."""

from lastcall.library.incident import GIB


def number(amount: float) -> str:
    """Empty for nothing."""
    if amount >= 10_000:
        return f"{amount / 1000:.0f}k" if amount < 10_000_000 else f"{amount / 1e6:.0f}M"
    if amount < 0.01:
        return "<0.01" if amount else ""
    return f"{amount:.0f}" if amount >= 100 else f"{round(amount, 2):.3g}"


def size(amount: float) -> str:
    for unit, step in (("Ti", GIB << 10), ("Gi", GIB), ("Mi", 1 << 20)):
        if amount >= step:
            return number(amount / step) + unit
    return f"{number(amount / 1024)}Ki" if amount else ""
