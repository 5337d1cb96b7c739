"""A command's checks as JUnit XML."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sweep_lab.reports.checks import CheckReport, CheckStatus, printable

SIGNATURE = "<!-- Written by Sweepfarm, which replaces this file. -->"

_TAGS = {
    CheckStatus.FAILED: "failure",
    CheckStatus.ERROR: "error",
    CheckStatus.SKIPPED: "skipped",
}


def junit_xml(report: CheckReport) -> str:
    suite_name, statuses = f"sweepfarm.{report.command}", Counter(c.status for c in report.checks)
    totals = {
        "name": suite_name,
        "tests": str(len(report.checks)),
        "failures": str(statuses[CheckStatus.FAILED]),
        "errors": str(statuses[CheckStatus.ERROR]),
        "time": f"{report.duration_s:.3f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, skipped=str(statuses[CheckStatus.SKIPPED]))
    seen = Counter[str]()
    for check in report.checks:
        name, message = printable(check.name), printable(check.message)
        seen[name] += 1
        if seen[name] > 1:  # GitLab keeps only one case of a name
            name += f" ({seen[name]})"
        case = SubElement(suite, "testcase", classname=suite_name, name=name, time="0")
        if tag := _TAGS.get(check.status):
            # Jenkins shows the attribute first, and GitLab only the text.
            SubElement(case, tag, message=message).text = message
        elif message:
            SubElement(case, "system-out").text = message
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{SIGNATURE}\n{tostring(root, "unicode")}\n'
