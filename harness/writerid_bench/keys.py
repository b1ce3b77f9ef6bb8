"""Keys that name things by their content."""

import hashlib
import json

from pydantic_core import to_jsonable_python


def key_of(*parts: object) -> str:
    """Return a 96-bit key of JSON values, dataclasses and models, whatever their fields' order."""
    text = json.dumps(parts, sort_keys=True, default=to_jsonable_python)
    return key_of_bytes(text.encode())


def key_of_bytes(content: bytes | memoryview) -> str:
    """Return the first 96 bits of the content's SHA-256 hash, in hexadecimal."""
    return hashlib.sha256(content).hexdigest()[:24]


def wording(text: str) -> str:
    """Return text that only error messages quote. This package's code keys leave it out."""
    return text


def seed_of(*parts: object) -> int:
    """Return a 32-bit seed that depends on the parts alone, in any process or library version."""
    return int(key_of(*parts)[:8], 16)
