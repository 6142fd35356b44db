from scheduler.worker.pace import Pace


def test_a_chore_takes_every_turn_while_writes_are_few_and_one_in_three_while_they_stream_in():
    pace = Pace(burst=10, turns=3)
    indexes = [1000, 1010, 1100, 1200, 1300, 1400, 1401]

    assert [pace.takes_turn(index) for index in indexes] == [True, True, False, False, True, False, True]
