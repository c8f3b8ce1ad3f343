"""Git URLs, and keeping the credentials in them out of everything stored or shown."""

import re
import secrets
from dataclasses import dataclass, field
from urllib.parse import unquote

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import one_line

SCHEMES = ("https", "http", "ssh", "git", "file")

_SCHEME = re.compile(r"(?:git\+)?([a-z][a-z0-9+.-]*)://", re.I)
_SCP = re.compile(r"[\w.-]+@[\w.-]+:.+|[\w-]+(\.[\w-]+)+:.+|[\w.-]{2,}:[^\s:\\]+\.git/?")
_HELPER = re.compile(r"[a-z][a-z0-9+.-]*::", re.I)
# Up to the last @ that does not begin a segment of the path, since people paste passwords with @ and / unescaped.
_LOGIN = re.compile(r"(?<=://)(?:[^/:\s\[]*:(?!\d+/)\S*(?<!/)|[^/\s]*)@")
_MAX_LOGINS = 256


@dataclass(frozen=True)
class Login:
    user: str = field(repr=False)
    password: str = field(repr=False)


_logins: dict[str, Login] = {}


def is_url(text: str) -> bool:
    return bool(_SCHEME.match(text) or _SCP.fullmatch(text) or _HELPER.match(text))


def without_credentials(text: str) -> str:
    """Remove the login from every URL in the text. An SSH user such as `git@` is not secret, and is kept."""

    def kept(login: re.Match[str]) -> str:
        over_ssh = text[: login.start()].lower().endswith("ssh://")
        return f"{login[0][:-1].partition(':')[0]}@" if over_ssh else ""

    return _LOGIN.sub(kept, text)


def check_url(given: str) -> tuple[str, str | None]:
    """Return the URL without credentials, and an id with which `find_login` finds them in this process."""
    scheme = _SCHEME.match(given)
    url = without_credentials(f"{scheme[1].lower()}://{given[scheme.end() :]}" if scheme else given)
    if _HELPER.match(url) or (scheme and scheme[1].lower() not in SCHEMES) or re.search(r"(^|://|@)-|[\0-\x1f]", url):
        forms = ", ".join(f"{name}://" for name in SCHEMES)
        raise ArenaError(f'Cannot clone "{one_line(url)}". Give a URL that starts with {forms} or user@host:.')
    login = _LOGIN.search(given)
    if not login or not url.startswith("http"):
        return url, None
    if len(_logins) >= _MAX_LOGINS:
        del _logins[next(iter(_logins))]
    user, _, password = login[0][:-1].partition(":")
    login_id = secrets.token_hex(8)
    _logins[login_id] = Login(unquote(user), unquote(password))
    return url, login_id


def find_login(login_id: str | None) -> Login | None:
    return _logins.get(login_id) if login_id else None


def repository_name(url: str) -> str:
    path = unquote(url).rstrip("/").removesuffix(".git").rstrip("/")
    return re.split("[/:]", path)[-1] or "repository"
