"""An evaluation as JUnit XML. What is inconclusive is an error, never a skip, so that CI stays red."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from sim2real_ros.evaluation.result import EvaluationResult
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE

_TAGS = {FAIL: "failure", INCONCLUSIVE: "error"}
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit_of(result: EvaluationResult) -> str:
    name, outcomes = result.provenance.suite.name, [check.outcome for check in result.checks]
    counts = {
        "tests": str(len(outcomes)),
        "failures": str(outcomes.count(FAIL)),
        "errors": str(outcomes.count(INCONCLUSIVE)),
        "time": f"{result.timing['wall_seconds']:.3f}",
    }
    root = Element("testsuites", counts)
    suite = SubElement(root, "testsuite", counts, name=name, skipped="0")
    for check in result.checks:
        case = SubElement(suite, "testcase", classname=name, name=check.name, time="0")
        if tag := _TAGS.get(check.outcome):
            SubElement(case, tag, message=check.text, type=check.outcome)
        SubElement(case, "system-out").text = check.text
    ElementTree.indent(root)
    text = _NOT_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
