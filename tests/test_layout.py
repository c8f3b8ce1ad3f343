"""What docs/architecture.md says of the code is true."""

import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "arena_mcp"


def test_no_folder_has_more_than_14_modules():
    sizes = Counter(file.parent for file in PACKAGE.rglob("*.py"))
    assert len(sizes) > 20 and [folder for folder, size in sizes.items() if size > 14] == []


def test_no_modules_import_each_other_in_a_cycle():
    graph = grimp.build_graph("arena_mcp", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    del imports["arena_mcp"]  # it imports the API only when asked, and others import it for the version
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules)


def test_the_tour_of_a_race_names_at_most_12_files_and_what_is_in_them():
    rows = re.findall(r"^\| \d+ \| `(\S+)` \| (.*) \|$", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    assert 8 <= len(rows) == len(dict(rows)) <= 12
    for file, description in rows:
        source = (PACKAGE / file).read_text()
        named = re.findall(r"`(?:\w+\.)?([a-z_]+)`", description)
        assert [name for name in named if name not in source] == [], file


def test_links_in_the_manual_lead_somewhere():
    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
