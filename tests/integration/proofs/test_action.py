"""The composite action's files, and its two scripts against a stand-in for GitHub's API."""

import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import yaml
from flask import Flask, request
from folders import ROOT
from werkzeug.serving import make_server

from counterfarm.toolbox import programs
from counterfarm.toolbox.system_packages import ACTIONLINT

BOT, PERSON = {"login": "github-actions[bot]", "type": "Bot"}, {"login": "someone", "type": "User"}


def as_workflow(action):
    """actionlint checks an action's inputs and outputs, but its steps only where they stand in a workflow."""
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    outputs = {name: output["value"] for name, output in action["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": action["runs"]["steps"]}
    return yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}})


def test_actionlint_accepts_the_action_and_the_examples(tmp_path):
    workflows = tmp_path / ".github/workflows"
    shutil.copytree(ROOT / "examples/ci", workflows)
    (tmp_path / ".git").mkdir()
    (tmp_path / ".counterfarm").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path / ".counterfarm")
    (workflows / "steps.yml").write_text(as_workflow(yaml.safe_load((ROOT / "action.yml").read_text())))

    actionlint = programs.provide(ACTIONLINT).path

    def complaints():
        done = subprocess.run([actionlint], cwd=tmp_path, capture_output=True, text=True)
        return done.stdout + done.stderr

    assert complaints() == ""
    example = workflows / "evidence.yml"
    example.write_text(example.read_text().replace("arguments:", "argument:"))
    assert 'input "argument" is not defined' in complaints()


def script(name, folder, **variables):
    variables = os.environ | {key: str(value) for key, value in variables.items()}
    command = [sys.executable, ROOT / "action" / name]
    return subprocess.run(command, env=variables, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("arguments", "status", "summary"),
    [("claims 'my claims.json' --require PROVEN", 1, "It holds"), ("claims gone.json", 2, "no result")],
)
def test_the_action_passes_on_the_status_and_the_summary(tmp_path, arguments, status, summary):
    (tmp_path / "my claims.json").write_text(json.dumps({"claims": [{"id": "a", "claim": "It holds"}]}))
    files = {"GITHUB_OUTPUT": tmp_path / "outputs", "GITHUB_STEP_SUMMARY": tmp_path / "step.md"}
    done = script("run.py", tmp_path, ARGUMENTS=arguments, RUNNER_TEMP=tmp_path, **files)
    outputs = dict(line.split("=", 1) for line in (tmp_path / "outputs").read_text().splitlines())
    assert done.returncode == int(outputs["status"]) == status
    assert summary in Path(outputs["summary"]).read_text()


@pytest.mark.parametrize(("head", "status"), [("lost-upsert", 0), ("lost-upsert+stale-cache", 1)])
def test_the_hunt_workflow_fails_only_for_a_bug_that_the_base_lacks(tmp_path, head, status):
    [job] = yaml.safe_load((ROOT / "examples/ci/hunt.yml").read_text())["jobs"].values()
    [action, upload] = (step["with"] for step in job["steps"][-2:])
    arguments = action["arguments"].replace("turso@./build-head", f"mutant:{head}")
    arguments = arguments.replace("turso@./build-base", "mutant:lost-upsert")
    arguments += " --contract crud --seeds 0..30"
    files = {"GITHUB_OUTPUT": tmp_path / "outputs", "GITHUB_STEP_SUMMARY": tmp_path / "step.md"}
    assert script("run.py", tmp_path, ARGUMENTS=arguments, RUNNER_TEMP=tmp_path, **files).returncode == status
    assert len([*(tmp_path / upload["path"]).glob("*.json")]) == status


@pytest.fixture
def github():
    """Its address and its comments. It serves one comment a page, and only the token `writer` may write."""
    app, comments = Flask(__name__), []

    @app.before_request
    def authorize():
        if request.path == "/user" or (request.method != "GET" and request.authorization.token != "writer"):
            return {}, 403
        return None

    @app.get("/repos/o/r/issues/7/comments")
    def listing():
        page = request.args.get("page", 1, int)
        following = {"Link": f'<{request.base_url}?page={page + 1}>; rel="next"'}
        return comments[page - 1 : page], following if page < len(comments) else {}

    @app.post("/repos/o/r/issues/7/comments")
    def create():
        comments.append({"id": len(comments), "user": BOT, **request.json})
        return {}, 201

    @app.patch("/repos/o/r/issues/comments/<int:number>")
    def update(number):
        comments[number].update(request.json)
        return {}

    server = make_server("127.0.0.1", 0, app)
    threading.Thread(target=server.serve_forever).start()
    yield f"http://127.0.0.1:{server.port}", comments
    server.shutdown()


def test_one_comment_is_posted_and_then_updated(github, tmp_path):
    address, comments = github
    quotation = {"id": 0, "user": PERSON, "body": "<!-- counterfarm:tests -->\nWhat does this mean?"}
    comments.append(dict(quotation))

    def comment(text, token="writer"):
        (tmp_path / "summary.md").write_text(text)
        where = {"GITHUB_API_URL": address, "GITHUB_REPOSITORY": "o/r", "PULL_REQUEST": 7}
        done = script("comment.py", tmp_path, TOKEN=token, KEY="tests", SUMMARY="summary.md", **where)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert comment("First") == comment("Second\n" * 20_000) == ""
    assert "No comment was posted" in comment("Third", token="reader")
    theirs, ours = comments
    assert theirs == quotation
    assert ours["body"].endswith("Second\n")
    assert len(ours["body"]) < 65_536
