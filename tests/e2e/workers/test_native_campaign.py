"""A C project's nightly campaign, on a real farm."""

import shlex

import native_builds
from farm_rig import Rig
from git_projects import Project

from counterfarm.engine.model.observation import Verdict


def test_a_campaign_builds_a_library_and_finds_its_bug(postgres_url, redis_url, tmp_path):
    project = Project(tmp_path / "engine")
    project.write({"engine.c": native_builds.SOURCE.read_text()})
    project.git("add", "-A")
    project.git("commit", "-q", "-m", "Start the engine")
    with Rig(tmp_path, postgres_url, redis_url) as rig:
        rig.start_all(workers=1)
        run = rig.begin(
            "nightly",
            repository=str(tmp_path / "engine"),
            prepare=shlex.join(native_builds.compile_command("engine.c", "libyoung.so", "FAULTY")),
            targets=["sqlite-lib:./libyoung.so"],
            contracts=["queries"],
            seeds="0..4",
        )
        [target] = rig.finished(run).targets
        assert (target.verdict, target.version) == (Verdict.WITNESSED, project.git("rev-parse", "HEAD")[:12])
        assert any("max" in finding.title.lower() for finding in rig.findings("sqlite-lib:libyoung"))
