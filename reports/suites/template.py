"""Writes a suite through the user's own Jinja template, which runs in a sandbox."""

import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from jinja2 import FunctionLoader, StrictUndefined, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import missing

from ...engine.errors import InputError, choose_from, did_you_mean
from ...engine.files.documents import read_text
from ..exports.witness_text import InexpressibleError
from ..text.display import printable
from .cases import Suite, SuiteCase
from .template_filters import FILTERS
from .template_values import values_of

_SUFFIX = re.compile(r"\.(j2|jinja2?)$", re.IGNORECASE)
# No part begins with a dot, so no path can leave the suite's folder or reach one such as `.git`.
FILE_PATH = re.compile(r"(\w[\w.+-]{0,199}/){0,8}\w[\w.+-]{0,199}", re.ASCII)
_JINJA_FILE_NAME = "<template>"  # What a traceback calls a template that no loader gave.
_VARIABLES = ("tests", "release", "file", "leave_out")


class _Undefined(StrictUndefined):
    """A name that does not exist. Its error lists the names that do."""

    @property
    def _undefined_message(self) -> str:
        name, owner = self._undefined_name, self._undefined_obj
        if self._undefined_hint or not isinstance(name, str):
            return super()._undefined_message
        if isinstance(owner, dict):
            return f'there is no field "{name}".{choose_from(name, owner)}'
        if owner is missing:
            return f'"{name}" is not defined.{choose_from(name, _VARIABLES)}'
        return super()._undefined_message


def _refuse_to_load(name: str) -> str:
    raise ValueError("a template cannot include, import or extend another file")


def _sandbox() -> SandboxedEnvironment:
    """Return Jinja's sandbox, in which a template can read nothing but its variables."""
    sandbox = SandboxedEnvironment(
        loader=FunctionLoader(_refuse_to_load),
        undefined=_Undefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
    )
    sandbox.filters.update(FILTERS)
    return sandbox


class _Rendering:
    """One run of a template, with the two functions through which it reports back."""

    def __init__(self, cases: dict[str, SuiteCase]) -> None:
        self._cases = cases
        self._taken: set[str] = set()
        self.files: dict[str, bytes] = {}
        self.reasons: dict[str, str] = {}  # By the name of each test that is left out.

    def add(self, path: str, text: str) -> None:
        if not FILE_PATH.fullmatch(path):
            raise ValueError(
                f'"{path[:200]}" cannot name a file. Use letters, digits and _.+- in a relative path,'
                " and begin no part of it with a dot"
            )
        # Some file systems do not tell letter case apart.
        if path.lower() in self._taken:
            raise ValueError(f"the file {path} is written twice. Put test.name into its name")
        self._taken.add(path.lower())
        try:
            self.files[path] = text.encode()
        except UnicodeEncodeError:
            raise ValueError(f"{path} would hold a lone surrogate. Quote the text with a filter") from None

    def file(self, path: Any, *, caller: Callable[[], str] | None = None) -> str:
        if caller is None:
            raise ValueError('write it as {% call file("NAME") %}…{% endcall %}')
        if (text := caller()).strip():
            self.add(str(path), text)
        return ""

    def leave_out(self, test: Any, reason: Any) -> str:
        if not isinstance(test, dict) or test.get("name") not in self._cases or not str(reason).strip():
            raise ValueError("leave_out takes one of the tests, and a reason")
        self.reasons[test["name"]] = str(reason)
        return ""


class SuiteTemplate:
    """A template's file. It is compiled at once, so that its syntax is checked before any replay."""

    def __init__(self, path: Path) -> None:
        self._path = path
        sandbox = _sandbox()
        try:
            self._template = sandbox.from_string(read_text(path))
        except TemplateSyntaxError as error:
            cause = str(error.message).rstrip(".")
            unknown = re.fullmatch(r"No filter named '(.*)'", cause)
            cure = did_you_mean(unknown[1], sandbox.filters) if unknown else ""
            raise InputError(printable(f"{path}:{error.lineno}: {cause}.{cure}")) from error
        except (RecursionError, SyntaxError) as error:
            raise InputError(f"{path}: Jinja cannot compile it: {str(error).partition(' (')[0]}.") from error

    def _refusal(self, error: Exception) -> InputError:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f":{frame.lineno}" for frame in frames if frame.filename == _JINJA_FILE_NAME]
        cause = (str(error) or type(error).__name__).rstrip(".")
        ending = "" if cause.endswith("?") else "."
        return InputError(printable(f"{self._path}{''.join(lines[-1:])}: {cause}{ending}"))

    def files(
        self, cases: Iterable[SuiteCase], suite: Suite, release: dict[str, Any]
    ) -> Iterator[tuple[str, bytes]]:
        """Yield the files that the template writes, and note in `suite` what became of each case."""
        given, tests = {}, []
        for case in cases:
            try:
                tests.append(values_of(case))
                given[case.name] = case
            except InexpressibleError as error:
                suite.leave_out(case.finding, case.variant, str(error), fails=case.fails)
        run = _Rendering(given)
        try:
            text = self._template.render(tests=tests, release=release, file=run.file, leave_out=run.leave_out)
            if text.strip():
                run.add(_SUFFIX.sub("", self._path.name), text)
        except Exception as error:  # A template is a program, and can raise anything.
            raise self._refusal(error) from error
        for name, case in given.items():
            if name in run.reasons:
                suite.leave_out(case.finding, case.variant, run.reasons[name], fails=case.fails)
            else:
                suite.add(case, "")
        if suite.tests and not run.files:
            raise InputError(f"{self._path}: the template wrote nothing.")
        yield from run.files.items()
