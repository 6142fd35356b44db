"""One team's Nomad token on a real mirror: in `nomad`, in `why` and in a browser."""

import subprocess

from playwright.sync_api import expect

from tests.cluster.mirror.source import POLICY, assert_catches_up, files_holding
from tests.support.builders import group, job, node
from tests.support.clusters import nomad
from tests.support.programs import require
from tests.support.team import Team

RULES = 'namespace "default" { policy = "read" }\nnamespace "bank" { capabilities = ["list-jobs"] }'


def test_a_team_finds_its_own_cause_and_its_token_is_kept_nowhere(browser, tmp_path):
    with nomad(acl=True) as source, Team(tmp_path, PLACEWISE_NOMAD_TOKENS="true") as team:
        source.put("/v1/namespace", {"Name": "bank"})
        source.add_nodes([node("n1", memory=1000)])
        source.run(job("merger", group(memory=800), Namespace="bank"))
        source.run(job("checkout", group(memory=800)))
        mirror = team.server("--follow", source.url, NOMAD_TOKEN=source.token_for(POLICY))
        mirror.headers = source.headers
        assert_catches_up(source, mirror)

        secret = source.token_for(RULES)
        team.environment |= {"NOMAD_ADDR": mirror.url, "NOMAD_TOKEN": secret}
        command = [require("nomad"), "job", "status", "-namespace=*"]
        listed = subprocess.run(command, env=team.environment, capture_output=True, text=True).stdout
        why = team.run("why", "checkout").stdout

        with browser.new_context(base_url=mirror.url) as context:
            page = context.new_page()
            page.goto("/jobs/default/checkout")
            page.get_by_label("Your Nomad token").fill(secret)
            page.get_by_role("button", name="Sign in with the token").click()
            expect(page.locator("#verdict")).to_contain_text("memory")
            shown = page.content()
            assert page.request.get("/jobs/bank/merger").status == 403
            page.get_by_role("button", name="Sign out nomad:token").click()
            expect(page.get_by_label("Your Nomad token")).to_be_visible()

        assert "memory" in why
        for answer in (listed, why, shown):
            assert ("checkout" in answer, "merger" in answer) == (True, False)
        assert not files_holding(secret, tmp_path)
        assert "Traceback" not in team.log
