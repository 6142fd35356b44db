"""A problem of admission is reported at the line that causes it."""

import json
from functools import partial

import pytest

from cluster.spec.admission import admit
from cluster.spec.errors import Invalid
from cluster.spec.files import locate_all, read_job_file

FILE = """\
variable "n" {}
job "j" {
  JOB
  group "first" {
    task "a" { driver = "exec" }
  }
  group "g" {
    constraint { distinct_hosts = true }
    GROUP
    task "t" {
      driver = "exec"
      service {
        name = "count"
        check {
          type     = "script"
          command  = "true"
          interval = "9s"
          timeout  = "2s"
        }
      }
      TASK
    }
  }
}
"""
read = partial(read_job_file, variables={"n": "-1"})


def blamed(text):
    with pytest.raises(Invalid) as raised:
        admit(read(text))
    return [text.split("\n")[line - 1] for line in locate_all(text, raised.value.problems, read)]


@pytest.mark.parametrize(
    ("place", "lines", "in_json"),
    [
        ("GROUP", "count = -1 #!", '"Count"'),
        ("GROUP", "count = var.n #!", '"Count"'),
        ("GROUP", "count = 900000 #!", '"Count"'),
        ("JOB", "update {\nmax_parallel = 1\ncanary = -1 #!\n}", '"Canary"'),
        ("JOB", 'update {\nhealth_check = "x" #!\n}', '"HealthCheck"'),
        ("JOB", 'type = "batch"\nmigrate { #!\nmax_parallel = 1\n}', '"Migrate"'),
        ("JOB", 'type = "daemon" #!', '"Type"'),
        ("JOB", 'datacenters = [""] #!', '"Datacenters"'),
        ("JOB", 'type = "batch"\nperiodic {\ntime_zone = "UTC"\ncrons = ["x"] #!\n}', '"Specs"'),
        ("GROUP", 'restart {\nattempts = 1\nmode = "x" #!\n}', '"Mode"'),
        ("GROUP", 'reschedule {\nunlimited = true\ndelay = "1s" #!\n}', '"Delay"'),
        ("GROUP", 'network {\nport "a" {}\nport "b" {\nstatic = 70000 #!\n}\n}', '"Value"'),
        ("GROUP", 'network {\nport "a" { static = 80 }\nport "b" { static = 80 } #!\n}', '"Value"'),
        ("GROUP", 'constraint {\nvalue = "a"\nattribute = "${node.x}" #!\n}', '"LTarget"'),
        ("GROUP", 'spread {\nattribute = "${meta.a}"\nweight = 101 #!\n}', '"Weight"'),
        ("GROUP", 'volume "v" { #!\ntype = "host"\n}', None),
        ("GROUP", 'task "u" { #!\nuser = "driver"\n}', "{"),
        ("TASK", "resources {\nmemory = 500\nmemory_max = 100 #!\n}", '"MemoryMaxMB"'),
        ("TASK", "logs {\nmax_file_size = 1\nmax_files = 0 #!\n}", '"MaxFiles"'),
        ("TASK", 'kill_timeout = "1h" #!', '"KillTimeout"'),
        ("TASK", 'template {\ndata = "a"\ndestination = "b"\nchange_mode = "x" #!\n}', '"ChangeMode"'),
        ("TASK", 'volume_mount { #!\nvolume = "absent" #!\n}', '"Volume"'),
    ],
)
def test_the_line_that_causes_a_problem_is_blamed(place, lines, in_json):
    text = FILE.replace(place, lines).replace("JOB", "").replace("GROUP", "").replace("TASK", "")
    assert all("#!" in line for line in blamed(text)), blamed(text)
    if in_json:
        assert all(in_json in line for line in blamed(json.dumps({"Job": read(text)}, indent=1)))
