"""Keys that name things by their content."""

import hashlib
import json

from pydantic_core import to_jsonable_python


def key_of(*parts: object) -> str:
    """A 96-bit key of JSON values, dataclasses and models, whatever the order of their fields."""
    text = json.dumps(parts, sort_keys=True, default=to_jsonable_python)
    return key_of_bytes(text.encode())


def key_of_bytes(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def seed_of(*parts: object) -> int:
    """A 32-bit number that depends on the parts alone, in every process and library version."""
    return int(key_of(*parts)[:8], 16)
