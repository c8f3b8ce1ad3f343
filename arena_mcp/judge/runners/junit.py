"""Any command that writes JUnit XML. Only reports written during the run are read."""

import asyncio
import re
import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree.ElementTree import ParseError

from arena_mcp.judge.results import ProbeRecord
from arena_mcp.judge.runners.base import TestSession

SEPARATOR = "<!-- arena: next report -->"
# File times are coarse: without the pause, a quick command's report would seem no newer than the mark.
BEFORE = ": >{mark}; sleep 0.02"
AFTER = (
    "find {places} \\( -name node_modules -o -name .git -o -name .venv \\) -prune "
    "-o -type f -name '*.xml' -newer {mark} -exec sh -c "
    '\'for f do grep -q "<testsuite" "$f" && cat "$f" && echo "{separator}"; done\' sh {{}} + >{reports} 2>/dev/null'
)


class JUnit:
    name = "junit"
    suffixes: tuple[str, ...] = ()
    narrows = True

    async def hook(self, sitting: TestSession) -> None:
        mark, reports = sitting.quoted("junit-mark"), sitting.quoted("junit")
        places = shlex.join([sitting.workspace.root, *re.findall(r"(?<=[\s='\"])/[^\s'\"]+\.xml", sitting.command)])
        sitting.before.append(BEFORE.format(mark=mark))
        sitting.after.append(AFTER.format(places=places, mark=mark, separator=SEPARATOR, reports=reports))

    async def read(self, sitting: TestSession) -> list[ProbeRecord]:
        reports = [report.strip() for report in (await sitting.log("junit")).split(SEPARATOR) if "<testsuite" in report]
        records = await asyncio.to_thread(lambda: [record for report in reports for record in _parse(report, sitting)])
        if records and sitting.canary:
            # There is no way into an unknown runner.
            records.append(ProbeRecord(runner="junit", process="", outcome="skipped", id=sitting.canary))
        return records

    async def command_for(self, sitting: TestSession) -> str:
        return "false"


def _parse(report: str, sitting: TestSession) -> Iterator[ProbeRecord]:
    from junitparser import JUnitXml, JUnitXmlError, Skipped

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
                runner="junit", process="", outcome="passed", id=test.replace(sitting.workspace.root, ".")
            )
            record.file = next((file for file in sitting.only if PurePosixPath(file).stem in test), ".")
            for result in case.result[:1]:
                record.outcome = "skipped" if isinstance(result, Skipped) else "failed"
                record.message = result.message or result.text or ""
                record.error = "assertion" if type(result).__name__ == "Failure" else result.type or ""
            yield record
