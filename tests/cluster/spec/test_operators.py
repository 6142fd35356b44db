"""Expected values are Nomad 1.11.3's. tests/conformance/test_job_specs.py asks it about many more."""

import pytest

from cluster.spec.job import Constraint
from cluster.spec.node import DeviceAttribute, DeviceInstance, DeviceModel
from cluster.spec.operators import compares_as_text, holds
from cluster.spec.units import device_holds, device_value, instance_allowed
from cluster.spec.versions import is_prerelease, is_version

T4 = DeviceModel(
    "nvidia",
    "gpu",
    "T4",
    [DeviceInstance("a"), DeviceInstance("b")],
    {
        "memory": DeviceAttribute(int_value=16384, unit="MiB"),
        "clock": DeviceAttribute(float_value=1.5, unit="GHz"),
        "driver": DeviceAttribute(string_value="535.1.2"),
        "ecc": DeviceAttribute(bool_value=True),
    },
)


@pytest.mark.parametrize(
    ("left", "operand", "right", "expected"),
    [
        ("10", "=", "10.0", False),
        (None, "=", None, False),
        (None, "!=", "x", True),
        (None, "!=", "", False),
        ("10", ">", "9", True),
        ("1e3", ">=", "1000", True),
        ("0x1p4", ">", "9", True),
        ("0x10", ">", "9", False),
        (" 10", ">", "9", False),
        ("nan", ">=", "9", False),
        ("9223372036854775806", "<", "9223372036854775807", True),
        ("8GB", ">", "10GB", True),
        ("pear", "regexp", "ea", True),
        ("pear", "regexp", "(", False),
        ("a, b,c", "set_contains", "b,a", True),
        ("a,b", "set_contains", "a,z", False),
        ("a,b", "set_contains_any", "a,z", True),
        ("", "is_set", "", True),
        (None, "is_not_set", "", True),
        ("v1.4", "version", ">= 1.2, < 1.10", True),
        ("1.4.2", "version", "~> 1.3", True),
        ("1.4.2", "version", "~> 1.3.0", False),
        ("1.2.3+build", "version", "1.2.3.0", True),
        ("2.1.0-beta1", "version", ">= 1.0.0", False),
        ("2.1.0-beta1", "semver", ">= 1.0.0", True),
        ("2.1.0-beta.10", "semver", "> 2.1.0-beta.2", True),
        ("2.1.0-rc1", "semver", ">= 2.1.0", False),
        ("6.8.5-301.fc40.x86_64", "semver", ">= 5.0", False),
        pytest.param("9" * 5000, "version", "> 1", False, id="a version beyond 64 bits"),
        ("a", "like", "a", False),
    ],
)
def test_operators(left, operand, right, expected):
    assert holds(operand, left, right) is expected


def test_an_invalid_pattern_is_not_logged(capfd):
    assert not holds("regexp", "a", "a**")
    assert capfd.readouterr().err == ""


def test_the_causes_of_surprising_comparisons_can_be_told():
    assert compares_as_text("8GB", "10") and not compares_as_text("8", "1e1")
    assert is_version("5.15.0-91-generic", "version") and not is_version("6.8.5-301.fc40.x86_64", "version")
    assert is_prerelease("5.15.0-91-generic") and not is_prerelease("5.15.0+91")


@pytest.mark.parametrize(
    ("left", "operand", "right", "expected"),
    [
        ("${device.attr.memory}", "=", "16 GiB", True),
        ("${device.attr.memory}", ">", "17GB", True),
        ("${device.attr.memory}", ">=", "1", False),
        ("${device.attr.memory}", "!=", "1 GHz", False),
        ("${device.attr.clock}", "=", "1500 MHz", True),
        ("${device.attr.driver}", "version", ">= 500", True),
        ("${device.attr.ecc}", "=", "true", True),
        ("${device.attr.absent}", "!=", "1", True),
        ("${device.attr.absent}", "<", "1", False),
        ("${device.model}", "regexp", "^T", True),
        ("${device.ids}", "set_contains", "b", True),
    ],
)
def test_device_constraints_convert_units(left, operand, right, expected):
    assert device_holds(Constraint(left, right, operand), T4) is expected


def test_a_constraint_on_ids_picks_among_the_devices():
    only_b = Constraint("${device.ids}", "b,c", "set_contains_any")
    assert [instance_allowed(only_b, each) for each in "ab"] == [False, True]
    assert instance_allowed(Constraint("${device.model}", "T4", "="), "a")


def test_device_values_are_shown_with_their_units():
    targets = ("${device.attr.memory}", "${device.attr.ecc}", "${device.vendor}", "${device.attr.absent}")
    assert [device_value(target, T4) for target in targets] == ["16384 MiB", "true", "nvidia", None]
