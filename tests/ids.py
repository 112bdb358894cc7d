import pytest

import jaxenv


def every_id(*sample):
    """Return the registered ids as parameters. Only `make test-all` runs those outside `sample`."""
    return [
        pytest.param(id, marks=() if id in sample else pytest.mark.exhaustive)
        for id in jaxenv.registered()
    ]
