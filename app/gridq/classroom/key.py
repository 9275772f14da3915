"""The teacher's key, derived from a secret on disk so that it stays valid across server restarts."""

import hmac
import secrets

import platformdirs

KEY_LENGTH = 24  # hexadecimal digits, which is 96 bits


def load_secret(*, renew: bool = False) -> bytes:
    """Return this user's secret, creating it on first use. `renew` invalidates all earlier keys."""
    path = platformdirs.user_state_path("gridq") / "teacher-secret"
    try:
        if renew or not path.exists() or not path.stat().st_size:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
            path.write_text(secrets.token_hex(32), "ascii")
        return path.read_bytes()
    except OSError as error:
        print(f"Cannot keep the teacher's key in {path}: {error.strerror}. A restart will change the key.")
        return secrets.token_bytes(32)


def derive_key(secret: bytes, port: int) -> str:
    """Return the key of the room on `port`."""
    return hmac.digest(secret, str(port).encode(), "sha256").hex()[:KEY_LENGTH]
