"""Any command that writes JUnit XML. Only reports written during the run are read."""

import asyncio
import re
import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree.ElementTree import ParseError

from junitparser import JUnitXml, JUnitXmlError, Skipped

from arena_mcp.judge.results import ProbeRecord
from arena_mcp.judge.runners.base import TestSession

SEPARATOR = "<!-- arena: next report -->"
# File times are coarse. Without the pause, a fast command's report would not look newer than the marker.
BEFORE = ": >{marker}; sleep 0.02"
AFTER = (
    "find {places} \\( -name node_modules -o -name .git -o -name .venv \\) -prune "
    "-o -type f -name '*.xml' -newer {marker} -exec sh -c "
    '\'for f do grep -q "<testsuite" "$f" && cat "$f" && echo "{separator}"; done\' sh {{}} + >{reports} 2>/dev/null'
)


class JUnit:
    name = "junit"
    suffixes: tuple[str, ...] = ()
    narrows = True

    async def hook(self, session: TestSession) -> None:
        marker, reports = session.quoted("junit-marker"), session.quoted("junit")
        places = shlex.join([session.workspace.root, *re.findall(r"(?<=[\s='\"])/[^\s'\"]+\.xml", session.command)])
        session.before.append(BEFORE.format(marker=marker))
        session.after.append(AFTER.format(places=places, marker=marker, separator=SEPARATOR, reports=reports))

    async def read(self, session: TestSession) -> list[ProbeRecord]:
        reports = [report.strip() for report in (await session.log("junit")).split(SEPARATOR) if "<testsuite" in report]
        records = await asyncio.to_thread(lambda: [record for report in reports for record in _parse(report, session)])
        if records and session.canary:
            # A canary cannot be added to an unknown runner.
            records.append(ProbeRecord(runner="junit", process="", outcome="skipped", id=session.canary))
        return records

    async def command_for(self, session: TestSession) -> str:
        return "false"


def _parse(report: str, session: TestSession) -> Iterator[ProbeRecord]:
    if "<!ENTITY" in report:
        return
    try:
        suites = JUnitXml.fromstring(re.sub(r"^\ufeff?<\?xml.*?\?>", "", report).encode())
    except (ParseError, SyntaxError, JUnitXmlError):
        return
    yield ProbeRecord(runner="junit", process="", outcome="started")
    for suite in suites:
        for case in suite:
            test = "::".join(filter(None, [case.classname or suite.name, case.name]))
            record = ProbeRecord(
                runner="junit", process="", outcome="passed", id=test.replace(session.workspace.root, ".")
            )
            record.file = next((file for file in session.only if PurePosixPath(file).stem in test), ".")
            for result in sorted(case.result, key=lambda result: isinstance(result, Skipped))[:1]:
                record.outcome = "skipped" if isinstance(result, Skipped) else "failed"
                record.message = result.message or result.text or ""
                record.error = "assertion" if type(result).__name__ == "Failure" else result.type or ""
            yield record
