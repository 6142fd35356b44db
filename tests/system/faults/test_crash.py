"""Kill Placewise again and again under load, then check that nothing it acknowledged was lost.

KILLS sets how often, and SEED the moments.
"""

import os
import random
import time

from tests.conformance.probes import SEED
from tests.support.team import Team, kill, ready
from tests.system.faults.load import Load, prepare

KILLS = int(os.environ.get("KILLS", "4"))


def test_killing_the_server_loses_nothing(tmp_path):
    rng, load = random.Random(SEED), Load()
    with Team(tmp_path) as team:
        prepare(server := team.server())
        for _ in range(KILLS):
            with load.on(server):
                load.goes_on()
                time.sleep(rng.uniform(0, 0.7))
                kill(server.process)
            server = team.server()
        load.audit(server)


def test_killing_any_of_two_servers_and_three_workers_loses_nothing(on_postgres):
    team, rng, load = on_postgres, random.Random(SEED), Load()
    workers = [team.worker() for _ in range(3)]
    servers = [ready(server) for server in [team.start_server() for _ in range(2)]]
    prepare(servers[0])
    for _ in range(KILLS):
        with load.on(*servers):
            load.goes_on()
            time.sleep(rng.uniform(0, 0.7))
            kill(workers.pop(0))
            kill(servers.pop(0).process)
            load.goes_on()
        workers.append(team.worker())
        servers.append(team.server())
    load.audit(servers[0])
