"""The sizes past which a job is refused, before it allocates."""

from veridic.errors import InputError

MEMORY = 4 * 2**30
STEPS = 10**10
TRIALS = 10**9
AGENTS = 10**6
HYPOTHESES = 2**16
SCENARIO_FILE = 256 * 2**20


def require_memory(size: float, job: str, advice: str) -> None:
    """Refuse a `job` that needs `size` bytes, if that is past the limit."""
    if size > MEMORY:
        needed = f"{size / 2**30:,.1f} GB"
        raise InputError(f"{job} would need {needed}, past the limit of {MEMORY >> 30} GB; {advice}")


def require_count(name: str, value: int, most: int, least: int = 1) -> None:
    """Refuse a count outside its range."""
    if not least <= value <= most:
        raise InputError(f"{name} must be between {least} and {most:,}, not {value:,}")
