"""Each fuzz target holds on its seeds, and on mutations of them that are the same in every run."""

from random import Random

import pytest

from tests.fuzz import targets

MUTATIONS = 400


def mutated(target, random):
    data = random.choice(target.SEEDS)
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(data) + 1)
        inserted = random.choice([random.choice(target.WORDS), random.choice(target.WORDS), random.randbytes(1), b""])
        data = data[:at] + inserted + data[at + random.choice([0, 0, 1, 3]) :]
    return data


@pytest.mark.parametrize("name", targets.NAMES)
def test_a_target_holds_on_its_seeds_and_on_mutations_of_them(name):
    target, random = targets.load(name), Random(name)
    inputs = [*target.SEEDS, *(mutated(target, random) for _ in range(MUTATIONS))]

    accepted = [data for data in inputs if targets.accepts(target, data)]

    assert len(accepted) > MUTATIONS / 20  # or the properties would hardly be asked
