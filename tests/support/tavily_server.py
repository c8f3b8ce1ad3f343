"""A local stand-in for Tavily's search and extract."""

from tests.support.model_server import ModelServer, in_turn

KEY = "tvly-for-the-tests"


class TavilyServer(ModelServer):
    def __init__(self, documents, *, first=(), unreachable=()):
        """`documents` maps URLs to Markdown. A search gets the replies in `first` before a good one."""
        self.queries = []

        def search(body):
            self.queries.append(body["query"])
            return {"results": [{"url": url, "title": "Docs", "content": text[:90]} for url, text in documents.items()]}

        def extract(body):
            pages = [{"url": url, "raw_content": documents[url]} for url in body["urls"] if url not in unreachable]
            return {"results": pages, "failed_results": [{"url": url, "error": "timeout"} for url in unreachable]}

        super().__init__(key=KEY, pages={"/search": in_turn(*first, search), "/extract": extract})

    @property
    def environ(self):
        return {"TAVILY_API_KEY": KEY, "TAVILY_BASE_URL": self.origin}
