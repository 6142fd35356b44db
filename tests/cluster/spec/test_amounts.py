import pytest

from cluster.spec.amounts import amount_of, use_of


@pytest.mark.parametrize(
    ("dimension", "number", "words"),
    [
        ("memory", 49152, "49152 MB of memory"),
        ("cores", 1, "1 reserved core"),
        ("cores", 2, "2 reserved cores"),
        ("device acme/bus", 1, "1 of device acme/bus"),
    ],
)
def test_an_amount_is_exact(dimension, number, words):
    assert amount_of(dimension, number) == words


@pytest.mark.parametrize(
    ("dimension", "used", "limit", "words"),
    [
        ("memory", 900, 8192, "900 of 8192 MB"),
        ("memory", 120_000, 131_072, "117.2 of 128 GB"),
        ("memory", 131_070, 131_072, "131070 of 131072 MB"),
        ("disk", 2_000_000, 4_096_000, "1953 of 4000 GB"),
        ("cpu", 1450, 100_000, "1450 MHz of 100 GHz"),
        ("cpu", 150_000, 500, "150 GHz of 500 MHz"),
        ("cpu", 0, 100_000, "0 of 100 GHz"),
        ("cpu", 0, -1, "none allowed"),
        ("devices", 1, 200_000, "1 of 200000"),
    ],
)
def test_use_is_rounded_only_where_nothing_is_hidden(dimension, used, limit, words):
    assert use_of(dimension, used, limit) == words
