import re

import pytest

import jaxenv

# Each differs from another id only in a leaf, and so would compile the same program again.
_VARIANTS = re.compile("hopper-hop|humanoid-(run|walk)|reacher-hard|walker-(run|stand)")


def every_id(*sample):
    """Return the registered ids as parameters. Only `make test-all` runs those outside `sample`."""
    return [
        pytest.param(id, marks=() if id in sample else pytest.mark.exhaustive)
        for id in jaxenv.registered()
        if not _VARIANTS.search(id)
    ]
