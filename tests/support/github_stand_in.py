"""A server on this machine that answers for one repository's issues as GitHub's REST documentation says.

    with github_stand_in() as github:
        keys = {"repository": github.repository, "api": github.api, "token": "${A_VARIABLE_WITH_TOKEN}"}

`github.issues` lists what was filed. `github.next_post` holds faults, of which each POST takes the first.
"""

import json
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import formatdate
from urllib.parse import parse_qsl, urlencode, urlsplit

from receivers import http_receiver

TOKEN = "token-of-the-stand-in"
BY_ID = "/repositories/42"  # Where a renamed repository's old name leads, and where pages continue.
PREFIX = "/api/v3"


def _error(status, message, headers=None, **more):
    return status, {"message": message, "status": str(status), **more}, headers or {}


def refuse(status, message, **headers):
    """A fault: nothing is stored. Underscores in a header's name stand for dashes."""
    return lambda act: _error(status, message, {name.replace("_", "-"): it for name, it in headers.items()})


def lose_answer(act):
    """A fault: the post is stored, and the connection is closed."""
    act()


def time_out(act):
    """A fault: the post is stored, and the answer is that of a request that took too long."""
    act()
    return _error(502, "Server Error")


def answer_when(event):
    """A fault: the post is stored, and is answered only once the event is set."""

    def fault(act):
        answer = act()
        event.wait(120)
        return answer

    return fault


def _stamp(when=None):
    return f"{when or datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


class GitHubStandIn:
    def __init__(self):
        self.repository, self.old_names, self.token, self.has_issues = "acme/engine", [], TOKEN, True
        self.issues, self.deleted, self.next_post, self.requests = [], set(), [], []
        self.remaining, self.reset_in = 5000, 3600  # The primary rate limit.
        self.origin = self.api = ""
        self._lock = threading.RLock()

    def add_issue(self, title, body=None, labels=(), at=None):
        with self._lock:
            issue = {"number": len(self.issues) + 1, "title": title, "body": body, "labels": list(labels)}
            issue |= {"state": "open", "locked": False, "created_at": _stamp(at), "thread": []}
            self.issues.append(issue)
            return issue

    def comments(self, number):
        return [comment["body"] for comment in self.issues[number - 1]["thread"]]

    def rename(self, repository):
        self.old_names, self.repository = [*self.old_names, self.repository], repository

    def _shown(self, issue):
        path = f"{self.repository}/issues/{issue['number']}"
        addresses = {"url": f"{self.api}/repos/{path}", "html_url": f"{self.origin}/{path}"}
        return {key: value for key, value in issue.items() if key != "thread"} | addresses

    def _page(self, path, query, items):
        items = [each for each in items if each["created_at"] >= query.get("since", "")]
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        last = max(1, -(-len(items) // size))
        pages = {"prev": page - 1} if page > 1 else {}
        pages |= {"next": page + 1, "last": last} if page < last else {}
        links = [
            f'<{self.api}{BY_ID}{path}?{urlencode(query | {"page": number})}>; rel="{name}"'
            for name, number in pages.items()
        ]
        return 200, items[(page - 1) * size : page * size], {"Link": ", ".join(links)} if links else {}

    def _invalid(self, data, **limits):
        for field, most in limits.items():
            if len(data.get(field) or "") > most:
                message = f"{field} is too long (maximum is {most} characters)"
                return _error(422, "Validation Failed", errors=[{"code": "custom", "message": message}])
        if not data.get(required := next(iter(limits))):
            return _error(422, "Validation Failed", errors=[{"field": required, "code": "missing_field"}])
        return None

    def _create(self, data):
        if not self.has_issues:
            return _error(410, "Issues are disabled for this repo")
        if invalid := self._invalid(data, title=256, body=65536):
            return invalid
        return 201, self._shown(self.add_issue(data["title"], data.get("body"), data.get("labels", ()))), {}

    def _comment(self, issue, data):
        if issue["locked"]:
            return _error(403, "Unable to create comment because issue is locked.")
        if invalid := self._invalid(data, body=65536):
            return invalid
        number, shown = len(issue["thread"]) + 1, self._shown(issue)
        comment = {"url": f"{shown['url']}/comments/{number}", "body": data["body"], "created_at": _stamp()}
        issue["thread"].append(comment | {"html_url": f"{shown['html_url']}#issuecomment-{number}"})
        return 201, issue["thread"][-1], {}

    def _in_repository(self, method, path, query, data):
        match method, path.split("/")[1:]:
            case "GET", []:
                return (
                    200,
                    {"full_name": self.repository, "has_issues": self.has_issues, "archived": False},
                    {},
                )
            case "POST", ["issues"]:
                return self._create(data)
            case "GET", ["issues"]:
                kept = [each for each in self.issues if each["number"] not in self.deleted]
                listed = [
                    self._shown(it) for it in kept if query.get("state", "open") in ("all", it["state"])
                ]
                return self._page(path, query, listed if query.get("direction") == "asc" else listed[::-1])
            case _, ["issues", number, *_] if int(number) in self.deleted:
                return _error(410, "This issue was deleted")
            case _, ["issues", number, *rest] if int(number) <= len(self.issues):
                issue = self.issues[int(number) - 1]
                if rest == ["comments"]:
                    return self._comment(issue, data) if data else self._page(path, query, issue["thread"])
                return 200, self._shown(issue), {}
        return _error(404, "Not Found")

    def _answer(self, request):
        url, method = urlsplit(request.path), request.command
        if not request.headers["User-Agent"]:
            return _error(403, "Request forbidden by administrative rules.")
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return _error(401, "Bad credentials")
        if request.headers.get("X-GitHub-Api-Version", "2022-11-28") != "2022-11-28":
            return _error(400, "Unsupported 'X-GitHub-Api-Version' header value")
        if not self.remaining:
            return _error(403, "API rate limit exceeded for user ID 1.")
        self.remaining -= 1
        for root in (BY_ID, *(f"/repos/{name}" for name in (self.repository, *self.old_names))):
            if f"{url.path.lower()}/".startswith(f"{PREFIX}{root}/"):
                path = url.path[len(PREFIX + root) :]
                break
        else:
            return _error(404, "Not Found")
        if root not in (BY_ID, f"/repos/{self.repository}"):
            moved = f"{self.api}{BY_ID}{path}?{url.query}".rstrip("?")
            return _error(301, "Moved Permanently", {"Location": moved})

        def act():
            with self._lock:
                return self._in_repository(
                    method, path, dict(parse_qsl(url.query)), json.loads(request.body or "{}")
                )

        return self.next_post.pop(0)(act) if method == "POST" and self.next_post else act()

    def __call__(self, request):
        self.requests.append((request.command, request.path))
        if answer := self._answer(request):
            status, data, headers = answer
            body, now = json.dumps(data).encode(), int(time.time())
            usual = {"Date": formatdate(now, usegmt=True), "Content-Type": "application/json"}
            usual |= {"x-ratelimit-remaining": self.remaining, "x-ratelimit-reset": now + self.reset_in}
            request.send_response_only(status)
            for name, value in (usual | headers | {"Content-Length": len(body)}).items():
                request.send_header(name, str(value))
            request.end_headers()
            request.wfile.write(body)


@contextmanager
def github_stand_in():
    github = GitHubStandIn()
    with http_receiver(github) as server:
        github.origin = f"http://{server.address}"
        github.api = github.origin + PREFIX
        yield github
