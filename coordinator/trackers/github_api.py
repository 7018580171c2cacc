"""The child process that makes one attempt to post an issue or a comment on GitHub.

GitHub takes no idempotency key. So each post begins with a marker, and each attempt first looks for that
marker among the recent posts. It reads a `GitHubInput` from standard input, and writes a `GitHubOutcome`.
"""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

if TYPE_CHECKING:
    from httpx import Response

API_VERSION = "2022-11-28"
PAGE_SIZE = 100
MOST_REDIRECTS = 5
MESSAGE_LENGTH = 300
# GitHub asks for at least this pause after a rate limit that names no time.
RATE_LIMIT_SECONDS = 60
LONGEST_WAIT_SECONDS = 24 * 3600

NO_ANSWER = "GitHub gave no answer that could be read, so it may have the post already"
_NO_REPOSITORY = {
    HTTPStatus.UNAUTHORIZED: "GitHub does not accept the token, which may have expired",
    HTTPStatus.FORBIDDEN: "the token may not write this repository's issues",
    HTTPStatus.NOT_FOUND: "the repository does not exist, or the token may not see it",
    HTTPStatus.GONE: "the repository has its issues switched off",
}
_NO_ISSUE = {
    HTTPStatus.FORBIDDEN: "the issue is locked, or the token may not comment on it",
    HTTPStatus.NOT_FOUND: "the issue is gone, or the token may not see it",
    HTTPStatus.GONE: "the issue was deleted",
}


class NewIssue(Struct, tag=True):
    """An issue to file, unless one since `since` begins with one of `markers`, or `filed_before` remains."""

    markers: list[str]
    since: datetime
    filed_before: list[str]  # The API's addresses of issues.
    fields: dict[str, Any] | None  # None only looks for it.


class NewComment(Struct, tag=True):
    """A comment to add, unless one since `since` has the same first line."""

    issue: str  # Its address in the API.
    since: datetime
    body: str


class AccessCheck(Struct, tag=True):
    """Asks whether the token can see a repository that takes issues. It posts nothing."""


Task = NewIssue | NewComment | AccessCheck


class GitHubInput(Struct):
    """What to do and where, and how many seconds the attempt may take."""

    api: str
    repository: str
    token: str
    task: Task
    seconds: float


class Post(Struct):
    """An issue or a comment, as GitHub returns it."""

    url: str
    html_url: str
    created_at: datetime
    body: str | None = None

    @property
    def marker(self) -> str:
        """Its first line. No other counts, since a witness may quote any text."""
        return (self.body or "").partition("\n")[0].strip()


class GitHubOutcome(Struct):
    """What came of an attempt. With an `error`, it is tried again unless it is `final`."""

    error: str = ""
    final: bool = False
    wait_seconds: float = 0  # The pause that GitHub asks for.
    issue: Post | None = None


class _FailedError(Exception):
    def __init__(self, outcome: GitHubOutcome, status: int = 0) -> None:
        self.outcome, self.status = outcome, status


def _message(answer: "Response") -> str:
    """Return GitHub's own words for a refusal."""
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        data = answer.json()
        details = (
            each
            if isinstance(each, str)
            else each.get("message") or f"{each.get('field')} {each.get('code')}"
            for each in data.get("errors", ())
        )
        return " ".join(": ".join([data["message"], *details]).split())[:MESSAGE_LENGTH]
    return ""


def _rate_limit_seconds(answer: "Response") -> float:
    """Return how long a refusal asks us to wait, or 0 if it is not about a rate limit."""
    headers = answer.headers
    if answer.status_code not in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
        return 0
    waits = []
    with suppress(KeyError, ValueError):
        waits.append(int(headers["retry-after"]))
    if headers.get("x-ratelimit-remaining") == "0":
        with suppress(KeyError, ValueError):
            # The reset is a time by GitHub's clock, which may differ from ours.
            now = parsedate_to_datetime(headers["date"]).timestamp() if "date" in headers else time.time()
            waits.append(int(headers["x-ratelimit-reset"]) - now + 1)
    if waits:
        return min(max(*waits, 1), LONGEST_WAIT_SECONDS)
    limited = answer.status_code == HTTPStatus.TOO_MANY_REQUESTS or "rate limit" in _message(answer).lower()
    return RATE_LIMIT_SECONDS if limited else 0


def _failure(answer: "Response", task: Task) -> GitHubOutcome:
    status, words = answer.status_code, _message(answer)
    said = f"({status}: {words})" if words else f"({status})"
    if seconds := _rate_limit_seconds(answer):
        return GitHubOutcome(f"GitHub's rate limit is reached {said}", wait_seconds=seconds)
    if isinstance(task, NewComment) and status in _NO_ISSUE:
        return GitHubOutcome(f"{_NO_ISSUE[HTTPStatus(status)]} {said}", final=True)
    if status in _NO_REPOSITORY:  # Someone can mend these, and the post is then still wanted.
        return GitHubOutcome(f"{_NO_REPOSITORY[HTTPStatus(status)]} {said}")
    if status == HTTPStatus.UNPROCESSABLE_ENTITY:
        return GitHubOutcome(f"GitHub refused it {said}", final=True)
    return GitHubOutcome(f"GitHub answered with an error {said}")


class _GitHub:
    """One attempt's requests. The token goes only to the API's own host, wherever an answer points."""

    def __init__(self, job: GitHubInput) -> None:
        import httpx

        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {job.token}",
            "User-Agent": "Counterfarm",
            "X-GitHub-Api-Version": API_VERSION,
        }
        self._client = httpx.Client(headers=headers, timeout=None)
        self._api = httpx.URL(job.api)
        self._repository = f"{job.api}/repos/{job.repository}"
        self._task = job.task

    def _ask(self, method: str, address: str, body: Any = None) -> "Response":
        url, api = self._api.join(address), self._api
        # httpx would follow a renamed repository's 301 with a GET, whatever the request was.
        for _ in range(MOST_REDIRECTS):
            if (url.scheme, url.netloc) != (api.scheme, api.netloc):
                raise _FailedError(GitHubOutcome("GitHub pointed to another host, which gets no token", True))
            answer = self._client.request(method, url, json=body)
            if not answer.has_redirect_location:
                break
            url = url.join(answer.headers["location"])
        else:
            raise _FailedError(GitHubOutcome("GitHub redirects without end"))
        if not answer.is_success:
            raise _FailedError(_failure(answer, self._task), answer.status_code)
        return answer

    def _post(self, method: str, address: str, body: Any = None) -> Post:
        return msgspec.json.decode(self._ask(method, address, body).content, type=Post)

    def _listed(self, address: str, since: datetime, more: str = "") -> Iterator[Post]:
        page = f"{address}?per_page={PAGE_SIZE}&since={since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}{more}"
        while page:
            answer = self._ask("GET", page)
            yield from msgspec.json.decode(answer.content, type=list[Post])
            page = answer.links.get("next", {}).get("url")

    def _existing(self, task: NewIssue) -> Post | None:
        for address in task.filed_before:
            try:
                return self._post("GET", address)
            except _FailedError as failure:
                if failure.status == HTTPStatus.NOT_FOUND:
                    error = "it was filed before, and the token may no longer see that issue (404)"
                    raise _FailedError(GitHubOutcome(error, final=True)) from None
                if failure.status != HTTPStatus.GONE:
                    raise
        # GitHub's search would be one request, but its index lags behind.
        newest_first = "&state=all&sort=created&direction=desc"
        for issue in self._listed(f"{self._repository}/issues", task.since, newest_first):
            if issue.marker in task.markers:
                return issue
            if issue.created_at < task.since:
                break
        return None

    def run(self) -> GitHubOutcome:
        match task := self._task:
            case NewIssue():
                issue = self._existing(task)
                if issue is None and task.fields:
                    issue = self._post("POST", f"{self._repository}/issues", task.fields)
                return GitHubOutcome(issue=issue)
            case NewComment():
                comments, marker = f"{task.issue}/comments", task.body.partition("\n")[0]
                if all(each.marker != marker for each in self._listed(comments, task.since)):
                    self._post("POST", comments, {"body": task.body})
            case AccessCheck():
                repository = self._ask("GET", self._repository).json()
                if repository["archived"] or not repository["has_issues"]:
                    return GitHubOutcome("the repository is archived, or has its issues switched off")
        return GitHubOutcome()


def main() -> None:
    import httpx

    job = msgspec.json.decode(sys.stdin.buffer.read(), type=GitHubInput)
    signal.setitimer(signal.ITIMER_REAL, job.seconds)  # The signal ends the process.
    try:
        outcome = _GitHub(job).run()
    except _FailedError as failure:
        outcome = failure.outcome
    except httpx.ConnectError:
        outcome = GitHubOutcome("GitHub could not be reached")
    except Exception:
        outcome = GitHubOutcome(NO_ANSWER)
    sys.stdout.buffer.write(msgspec.json.encode(outcome))


if __name__ == "__main__":
    main()
