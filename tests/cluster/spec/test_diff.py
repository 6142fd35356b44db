from cluster.spec.admission import admit
from cluster.spec.diff import FieldDiff, ObjectDiff, annotate, diff_jobs
from tests.support.builders import constraint
from tests.support.job_samples import ANYWHERE, GROUP, TASK, TEMPLATE, web


def diff(before, after, contextual=False):
    return diff_jobs(admit(web(before)).job, admit(web(after)).job, contextual=contextual)


def test_an_unchanged_job_still_lists_its_groups():
    result = diff({}, {}, contextual=True)
    assert (result.type, result.id, result.fields, result.objects) == ("None", "web", [], [])
    assert [(group.name, group.type) for group in result.task_groups] == [("app", "None")]


def test_a_new_or_removed_job_creates_or_destroys():
    job = admit(web()).job
    for result, kind, effect in (
        (diff_jobs(None, job), "Added", "forces create"),
        (diff_jobs(job, None), "Deleted", "forces destroy"),
    ):
        (group,) = result.task_groups
        assert (result.type, group.type, group.tasks[0].type) == (kind, kind, kind)
        assert group.fields[0].annotations == group.tasks[0].annotations == [effect]


def test_a_task_says_whether_it_is_replaced():
    (task,) = diff({}, {f"{TASK}.Config.args": ["a"], f"{TASK}.Env": {"A": "b"}}).task_groups[0].tasks
    assert task.annotations == ["forces create/destroy update"]
    assert task.fields == [FieldDiff("Added", "Env[A]", "", "b")]
    assert task.objects == [ObjectDiff("Edited", "Config", [FieldDiff("Added", "args[0]", "", "a")])]
    assert diff({}, {f"{TASK}.KillTimeout": 1}).task_groups[0].tasks[0].annotations == ["forces in-place update"]


def test_context_adds_a_changed_blocks_other_fields():
    (task,) = diff({}, {f"{TASK}.Resources.CPU": 200}, contextual=True).task_groups[0].tasks
    (resources,) = task.objects
    assert FieldDiff("Edited", "CPU", "100", "200") in resources.fields
    assert FieldDiff("None", "MemoryMB", "128", "128") in resources.fields


def test_constraints_come_and_go_whole():
    kept, added = constraint("a", "=", "a"), constraint("b", "=", "b")
    result = diff({"Constraints": [ANYWHERE, kept]}, {"Constraints": [kept, added]})
    found = [(each.type, each.name, each.fields[0].old or each.fields[0].new) for each in result.objects]
    assert found == [("Added", "Constraint", "b"), ("Deleted", "Constraint", "${attr.kernel.name}")]


def test_a_template_is_edited_in_place():
    result = diff({f"{TASK}.Templates": [TEMPLATE]}, {f"{TASK}.Templates": [{**TEMPLATE, "EmbeddedTmpl": "b"}]})
    edit = FieldDiff("Edited", "EmbeddedTmpl", "a", "b")
    assert result.task_groups[0].tasks[0].objects == [ObjectDiff("Edited", "Template", [edit])]


def test_datacenters_are_a_set():
    (change,) = diff({"Datacenters": ["a", "b"]}, {"Datacenters": ["c", "a"]}).objects
    assert change.fields == [FieldDiff("Added", "Datacenters", "", "c"), FieldDiff("Deleted", "Datacenters", "b", "")]


def test_a_plans_counts_are_named_as_the_command_line_prints_them():
    result = annotate(diff({}, {f"{GROUP}.Count": 3}), {"app": {"Place": 2, "InPlaceUpdate": 1, "Stop": 0}})
    assert result.task_groups[0].updates == {"create": 2, "in-place update": 1}
