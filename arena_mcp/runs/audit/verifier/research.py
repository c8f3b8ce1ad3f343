"""Documentation from Tavily for the verifier to read, and a check of what it then quotes."""

import asyncio
import html
import re
import unicodedata
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from arena_mcp.domain.errors import cause_of
from arena_mcp.domain.event_data import ToolData
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.evidence.audits import Citation, GeneratedTest
from arena_mcp.domain.text import one_line
from arena_mcp.settings import Settings

MAX_PAGES = 3
PASSAGE_CHARS = 1200
PAGE_CHARS = 500_000
QUERY_CHARS = 390
TIMEOUT_SECONDS = 30
RETRY_SECONDS = (0.5, 2)
MIN_QUOTE_CHARS = 12

_URL = re.compile(r"""https?://[^\s"“”<>]+[^\s"“”<>.,;:)\]]""")
_QUOTE = re.compile(r'"([^"]+)"|“([^”]+)”')
_LINK = re.compile(r"!?\[([^\[\]]*)\]\((?:[^()]|\([^()]*\))*\)")


@dataclass(frozen=True)
class DocumentationPage:
    url: str
    title: str
    text: str
    """The full text of the page, or an empty string if it could not be retrieved."""
    passage: str
    """The part that the verifier is shown."""


async def research(
    language: str, behaviour: str, settings: Settings, emit: Emit
) -> tuple[list[DocumentationPage], str | None]:
    """Return the pages found, or the reason that there are none. Only the stated behaviour is sent, never code."""
    if not settings.tavily_api_key:
        return [], "Research was skipped: set TAVILY_API_KEY to use it."
    query = one_line(f"{language} documentation: {behaviour}", QUERY_CHARS)
    try:
        async with asyncio.timeout(3 * TIMEOUT_SECONDS):
            pages = await _look_up(query, settings)
    except Exception as error:  # research is optional, so no error may end the audit
        cause = one_line(settings.scrub(cause_of(error)), 200)
        return [], f"Research failed, so the audit continued without it: {cause}."
    result = "\n".join(page.url for page in pages)
    emit(EventType.TOOL, f"Searched for {query}", data=ToolData(name="research", arguments=query, result=result))
    return pages, None if pages else "Research found nothing."


def cite(pages: list[DocumentationPage], tests: list[GeneratedTest]) -> list[Citation]:
    """Citations for the passages that tests quote, followed by the pages that no test quotes."""
    if not pages:  # Without research, a URL in a comment is test data and not a citation.
        return []
    cited: dict[tuple[str, str], Citation] = {}
    for test in tests:
        urls = _URL.findall(test.rationale)
        quotes = ["".join(groups) for groups in _QUOTE.findall(_URL.sub("", _LINK.sub(r"\1", test.rationale)))]
        for quote in (quote for quote in quotes if len(quote) >= MIN_QUOTE_CHARS):
            named = [page for page in pages if not urls or _normalized_url(page.url) in map(_normalized_url, urls)]
            source = next((page for page in named if appears_in(quote, page.text)), None)
            if source or urls:
                url, title = (source.url, source.title) if source else (urls[0], "")
                # A quotation is known to be wrong only if all the pages that it names were read in full.
                read = {_normalized_url(page.url) for page in named if 0 < len(page.text) < PAGE_CHARS}
                checked = source is not None or read.issuperset(map(_normalized_url, urls))
                citation = Citation(url=url, title=title, excerpt=quote, matched=source is not None, checked=checked)
                cited.setdefault((url, quote), citation).tests.append(test.name)
    used = {_normalized_url(url) for url, _ in cited}
    rest = [(page, page.passage.partition("\n\n")[0]) for page in pages if _normalized_url(page.url) not in used]
    return [
        *cited.values(),
        *(Citation(url=p.url, title=p.title, excerpt=words, matched=False, checked=False) for p, words in rest),
    ]


def appears_in(excerpt: str, page: str) -> bool:
    words = _plain(excerpt)
    return bool(words.strip()) and words in _plain(page)


def _plain(markdown: str) -> str:
    """Only the words and operators, separated by spaces. Formatting is ignored, but `<` still differs from `<=`."""
    text = re.sub(r"(?m)^[ \t]*(?:>[ \t]|[-+][ \t])+", "", _LINK.sub(r"\1", markdown)).replace("\\", "")
    text = re.sub(r"</?(?:a|b|i|p|br|em|code|span|strong)\b[^<>]*>", " ", text)
    tokens = re.findall(r"-\d+|[^\W_]+|!=|[<>=]+", unicodedata.normalize("NFKC", html.unescape(text)).casefold())
    return f" {' '.join(tokens)} "


def _normalized_url(url: str) -> str:
    return url.partition("#")[0].rstrip("/")


async def _look_up(query: str, settings: Settings) -> list[DocumentationPage]:
    from tavily import AsyncTavilyClient

    client = await asyncio.to_thread(AsyncTavilyClient, settings.tavily_api_key, api_base_url=settings.tavily_base_url)
    try:
        found = await _retried(lambda: client.search(query, max_results=MAX_PAGES, timeout=TIMEOUT_SECONDS))
        hits = [hit for hit in found["results"] if _URL.fullmatch(str(hit.get("url")).rstrip(")."))][:MAX_PAGES]
        try:
            urls = [hit["url"] for hit in hits]
            extracted = (
                (await _retried(lambda: client.extract(urls, timeout=TIMEOUT_SECONDS)))["results"] if hits else []
            )
        except Exception:  # the search's own snippets are still worth reading
            extracted = []
    finally:
        await client.close()
    texts = {_normalized_url(page["url"]): str(page.get("raw_content") or "")[:PAGE_CHARS] for page in extracted}
    pages = []
    for hit in hits:
        text = texts.get(_normalized_url(hit["url"]), "")
        passage = _passage(text or str(hit.get("content") or ""), f"{query} {hit.get('content')}")
        pages.append(DocumentationPage(hit["url"], one_line(str(hit.get("title") or "")), text, passage))
    return [page for page in pages if page.passage]


async def _retried(request: Callable[[], Awaitable[Any]]) -> Any:
    from tavily.errors import UsageLimitExceededError

    for seconds in RETRY_SECONDS:
        try:
            return await request()
        except Exception as error:
            status = getattr(getattr(error, "response", None), "status_code", 0)
            if status < 500 and not isinstance(error, UsageLimitExceededError):
                raise
        await asyncio.sleep(seconds)
    return await request()


def _passage(text: str, topic: str) -> str:
    """The paragraphs that share most words with the topic, best first."""
    wanted = set(re.findall(r"\w{4,}", topic.lower()))
    paragraphs = [paragraph.strip() for paragraph in re.split(r"\n\s*\n", text) if paragraph.strip()]
    paragraphs.sort(key=lambda paragraph: -len(wanted.intersection(re.findall(r"\w{4,}", paragraph[:2000].lower()))))
    passage = "\n\n".join(paragraphs[:5])
    return passage if len(passage) <= PASSAGE_CHARS else passage[:PASSAGE_CHARS].rpartition(" ")[0]
