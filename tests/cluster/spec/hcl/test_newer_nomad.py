"""What Nomad 2.0's documentation allows, and the Nomad that the conformance tests ask does not."""

import pytest

from cluster.spec.admission import admit
from cluster.spec.errors import Invalid
from cluster.spec.hcl import HclError, parse_job
from cluster.spec.job_updates import needs_replacing
from tests.support.builders import SECOND

JOB = """
job "report" {
  type = "%s"
  group "app" {
    max_run_duration = "%s"
    task "main" {
      driver = "exec"
      template {
        data        = "x"
        destination = "local/x"
        change_mode = "script"
        change_script {
          command             = "/bin/true"
          run_on_first_render = true
        }
      }
    }
  }
}
"""


def admitted(kind="batch", duration="90s"):
    return admit(parse_job(JOB % (kind, duration))).job


def test_the_new_arguments_are_kept():
    [group] = admitted().task_groups
    assert group.max_run_duration == 90 * SECOND
    assert group.tasks[0].templates[0].change_script.run_on_first_render is True


def test_a_new_limit_on_the_run_time_restarts_nothing():
    assert not needs_replacing(admitted(), admitted(duration="2h"), "app")


@pytest.mark.parametrize(("kind", "duration", "words"), [("service", "1m", "batch"), ("batch", "-1m", "negative")])
def test_a_run_time_that_means_nothing_is_refused(kind, duration, words):
    with pytest.raises(Invalid, match=f"MaxRunDuration.*{words}"):
        admitted(kind, duration)


@pytest.mark.parametrize("message", ["size must be positive", "大小必须为正"])
def test_a_validation_message_need_not_be_an_english_sentence(message):
    rule = f'variable "size" {{\nvalidation {{\ncondition = var.size > 0\nerror_message = "{message}"\n}}\n}}\n'
    text = rule + 'job "j" { priority = var.size }'
    assert parse_job(text, var_files=["size = 2"])["Priority"] == 2
    with pytest.raises(HclError, match=message):
        parse_job(text, var_files=["size = 0"])
