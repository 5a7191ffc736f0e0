"""Fetches files by build id from the servers that the user has named in DEBUGINFOD_URLS.

The variables and the cache are those of elfutils, so what GDB has fetched is not fetched again.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from urllib.request import Request

    from flightrec.target import Progress

#: A server has DEBUGINFOD_TIMEOUT seconds for its answer, and then for each so many bytes.
_LEAST_PROGRESS = 100 << 10
_DEFAULT_TIMEOUT = 10
#: A server that is down would otherwise cost its timeout for every module.
_REST_SECONDS = 60
_failures: dict[str, tuple[float, str]] = {}

#: Makes what is told of one download. The command's runner sets it.
watch: Callable[[], Progress] | None = None


class _UnfitError(Exception):
    """This file will not do, though the server's others may."""


def fetch(
    build_id: str, kind: str, is_right: Callable[[str], bool], note: Callable[[str], None]
) -> str | None:
    """The path of the "executable" or "debuginfo". Only what `is_right` stays in the cache."""
    from flightrec.target.places import BUILD_ID

    servers = _servers()
    if not servers or not BUILD_ID.fullmatch(build_id):
        return None
    path = os.path.join(_cache(), build_id, kind)
    if is_right(path):
        return path
    for server in servers:
        retry_at, trouble = _failures.get(server, (0.0, ""))
        if time.monotonic() >= retry_at:
            try:
                if _download(f"{server}/buildid/{build_id}/{kind}", path, is_right):
                    return path
                continue
            except _UnfitError as error:
                trouble = f"its {kind} for build id {build_id[:12]} is not used, as {error}"
            except ConnectionError as error:
                trouble = f"{error}; check DEBUGINFOD_URLS and DEBUGINFOD_TIMEOUT"
                _failures[server] = time.monotonic() + _REST_SECONDS, trouble
        note(f"debuginfod at {server.rpartition('@')[2]}: {trouble}")
    return None


def _servers() -> list[str]:
    words = os.environ.get("DEBUGINFOD_URLS", "").split()
    urls = (word.rstrip("/") for word in words if not word.startswith("ima:"))
    return [url if "://" in url else f"http://{url}" for url in urls]


def _cache() -> str:
    legacy = os.path.expanduser("~/.debuginfod_client_cache")
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    usual = legacy if os.path.isdir(legacy) else os.path.join(caches, "debuginfod_client")
    return os.environ.get("DEBUGINFOD_CACHE_PATH") or usual


def _setting(name: str) -> int:
    """0 for one that is not set, or is no number."""
    text = os.environ.get(f"DEBUGINFOD_{name}", "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 16 else 0


def _download(url: str, path: str, is_right: Callable[[str], bool]) -> bool:
    """False if the server has no such file. Raises ConnectionError if it is no use at all."""
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import urlopen

    timeout = min(_setting("TIMEOUT") or _DEFAULT_TIMEOUT, 86400)
    try:
        with urlopen(_request(url), timeout=timeout) as answer:
            length = answer.headers.get("Content-Length", "")
            total = int(length) if length.isdecimal() else None
            _keep(path, lambda file: _copy(answer.read1, file, total, timeout), is_right)
    except HTTPError as error:
        if error.code != 404:
            raise _UnfitError(f"the server answered {error.code}") from None
        return False
    except (OSError, HTTPException, ValueError) as error:
        reason = getattr(error, "reason", error)
        if isinstance(reason, FileNotFoundError):
            return False  # a file:// URL
        raise ConnectionError(getattr(reason, "strerror", None) or str(reason)) from None
    return True


def _request(url: str) -> Request:
    """urllib takes `user:password@` for a part of the host's name, and curl does not."""
    from base64 import b64encode
    from urllib.parse import unquote_to_bytes, urlsplit
    from urllib.request import Request

    parts = urlsplit(url)
    account, _, host = parts.netloc.rpartition("@")
    request = Request(parts._replace(netloc=host).geturl())
    if account:
        secret = b64encode(unquote_to_bytes(account if ":" in account else f"{account}:"))
        request.add_unredirected_header("Authorization", f"Basic {secret.decode()}")
    return request


def _keep(path: str, fill: Callable[[BinaryIO], None], is_right: Callable[[str], bool]) -> None:
    """The file appears whole and checked, or not at all."""
    draft = f"{path}.{os.getpid()}.part"
    try:
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        file = open(draft, "wb")  # noqa: SIM115 - closed below
    except OSError as error:
        raise _UnfitError(
            f"{_cache()} cannot be written ({error.strerror}): set DEBUGINFOD_CACHE_PATH"
        ) from None
    try:
        with file:
            fill(file)
        if not is_right(draft):
            raise _UnfitError("what it sent does not have that build id")
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise


def _copy(read: Callable[[int], bytes], file: BinaryIO, total: int | None, timeout: int) -> None:
    most_bytes, most_seconds = _setting("MAXSIZE"), _setting("MAXTIME")
    tell = watch() if watch else None
    began = stretch_began = time.monotonic()
    done = stretch_start = 0
    while data := read(1 << 20):
        done += len(data)
        now = time.monotonic()
        if 0 < most_bytes < max(done, total or 0):
            raise _UnfitError("it is larger than DEBUGINFOD_MAXSIZE")
        if 0 < most_seconds < now - began:
            raise _UnfitError("it takes longer than DEBUGINFOD_MAXTIME")
        if done - stretch_start >= _LEAST_PROGRESS:
            stretch_began, stretch_start = now, done
        elif now - stretch_began > timeout:
            raise TimeoutError("timed out")
        file.write(data)
        if tell:
            tell(done, total)
    if done < (total or 0):
        raise _UnfitError("the download ended early")
