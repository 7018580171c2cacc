"""What the matrix, coverage and comparisons of releases say once a farm has some history."""

import html
import re
from datetime import UTC, datetime, timedelta

import pytest
from dashboard_helpers import finish_run, renamed
from msgspec.structs import replace
from script_witnesses import division, right_join
from sqlalchemy import delete, func, select, update

from counterfarm.coordinator.scheduling.retention import DETAIL_KEPT, delete_old_rows
from counterfarm.corpus.releases.manifest import Selection
from counterfarm.corpus.releases.stored import make_release
from counterfarm.corpus.tables import CoveragePoint, Total
from counterfarm.dashboards.queries.matrix import RECENT_COLUMNS
from counterfarm.engine.loading.catalog import built_in_contracts
from counterfarm.engine.plugins.language import language_named
from counterfarm.engine.search.report import Tally

WORK = Tally(traces=10, operations=400, succeeded=390)


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", page.text)).split())


def test_the_matrix_keeps_the_cells_of_an_earlier_version(api, database):
    def cells(query=""):
        return {column["version"]: sorted(column["cells"]) for column in api(f"/matrix{query}")["targets"]}

    finish_run(database, {"crud": WORK})
    finish_run(database, {"casts": WORK})
    finish_run(database, {"crud": WORK, "casts": WORK}, version="3.50.0.0")
    assert cells() == {"3.41.0.0": ["casts", "crud"], "3.50.0.0": ["casts", "crud"]}

    for minor in range(RECENT_COLUMNS):
        finish_run(database, {"crud": WORK}, version=f"3.6{minor}.0.0")
    assert (len(cells()), api("/matrix")["left_out"]) == (RECENT_COLUMNS, {"sqlite": 2})
    assert cells("?target=sqlite")["3.41.0.0"] == ["casts", "crud"]


def test_a_cell_that_was_not_searched_names_the_findings_on_its_version(client, database, file):
    finish_run(database, {"crud": WORK}, contracts=["crud"])
    bundle = right_join()
    file(replace(bundle, contract=replace(bundle.contract, name="casts")))
    assert "not searched 1 finding known on this version" in words(client.get("/matrix"))


def test_coverage_takes_a_target_as_people_write_it_and_refuses_a_misspelling(api, database):
    finish_run(database, {"casts": WORK}, features={"casts": {"a state"}})
    wanted = api("/coverage?target=sqlite&contract=casts")
    for target in ("sqlite@3.41.0.0", "SQLite", "sqlite+3.41.0"):
        report = api(f"/coverage?target={target}&contract=CASTS")
        assert (report["never_reached"], report["contracts"]) == (
            wanted["never_reached"],
            wanted["contracts"],
        )
    assert 'Did you mean "casts"?' in api("/coverage?contract=cast", status=400)["error"]
    assert 'Did you mean "sqlite"?' in api("/coverage?target=sqlit", status=400)["error"]
    assert api("/coverage?target=turso")["contracts"] == []


def test_the_counts_of_coverage_add_up_and_every_missed_state_can_be_found(client, database):
    contract = built_in_contracts()["casts"]
    aims = list(dict.fromkeys(language_named(contract.language).reachable(contract)))
    finish_run(database, {"casts": WORK}, features={"casts": {*aims[:5], "one other", "another"}})
    url = "/coverage?target=sqlite&contract=casts"

    def listed(query):
        section = client.get(url + query).text.partition("Never reached")[2].partition("</section>")[0]
        return re.findall("<li>(.*?)</li>", section)

    page = words(client.get(url))
    assert f"have reached 5 of them, and {len(aims) - 5:,} never" in page
    assert "With 2 that the contract does not aim at, that makes 7 states reached" in page
    last_page = re.search(r"Page 1 of (\d+)", page)[1]
    assert listed(f"&page={last_page}")[-1] == aims[-1]
    assert listed("&q=GAVE+Construct") == [aim for aim in aims[5:] if "gave" in aim and "construct" in aim]


def test_thinning_many_days_of_history_keeps_the_shape_of_the_chart(api, database):
    def line(query):
        [contract] = api(f"/coverage{query}")["contracts"]
        return contract["states_over_time"][0]["values"]

    finish_run(database, {"casts": WORK})
    now, hours = datetime.now(UTC), 60 * 24
    with database.begin() as session:
        session.execute(delete(CoveragePoint))
        session.execute(update(Total).values(features=hours))
        for hour in range(1, hours + 1):
            at = now - timedelta(hours=hours - hour, minutes=30)
            session.add(CoveragePoint(engine="sqlite", contract="casts", at=at, features=hour))
    month, week = line("?days=30"), line("?days=5")
    with database.begin() as session:
        delete_old_rows(session, now)
        assert session.scalar(select(func.count(CoveragePoint.id))) <= DETAIL_KEPT.days * 24 + 55

    assert line("?days=5") == pytest.approx(week, abs=1)
    assert line("?days=30") == pytest.approx(month, abs=25)  # At most a day behind.
    whole = line("")
    assert (whole[0], whole[-1], len(set(whole)) > 30) == (0, hours, True)


def test_a_comparison_tells_merged_and_filtered_out_from_removed(api, client, database, file):
    def release(**filters):
        with database.begin() as session:
            make_release(session, Selection(**filters))

    def compared(before, after):
        changes = api(f"/releases/{before}/diff/{after}")
        kinds = ("added", "removed", "merged", "filtered_out")
        return {kind: [each["id"] for each in changes[kind]] for kind in kinds if changes[kind]}

    finish_run(database, {"crud": WORK})
    first, second, other = file(renamed(division(), 1)), file(renamed(division(), 2)), file(right_join())
    release()
    api(f"/findings/{second}/merge", {"into": first})
    release()
    release(targets=("mutant",))
    api(f"/findings/{other}/mark", {"state": "rejected", "reason": "Documented."})
    release(states=("open",))
    newest = file(renamed(division(), 3))
    release()

    assert (compared(2, 5), compared(5, 2)) == ({"added": [newest]}, {"removed": [newest]})
    assert compared(1, 2) == {"merged": [second]}
    assert compared(2, 3) == compared(2, 4) == {"filtered_out": [other]}
    assert api("/releases/2/diff/3")["coverage"] == api("/releases/2/diff/3")["contracts_removed"] == []
    assert api("/releases/3/diff/2")["added"][0]["changes"] == ["outside the earlier release's filters"]
    page = words(client.get("/releases/compare?before=1&after=3"))
    assert "1 merged, 1 filtered out, 0 removed" in page and f"merged into {first}" in page
