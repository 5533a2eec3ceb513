from urllib.parse import parse_qs, urlparse

import pytest

from torchwise.explain import search


def query(message):
    return parse_qs(urlparse(search.link(message)).query).get("q", [""])[0]


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("ValueError: Invalid key sk-proj-Ab3dE9xQ7", "ValueError: Invalid key"),
        ("OSError: login failed: user=admin password=model", "OSError: login failed user password"),
        ("OSError: wrong password: tensor", "OSError: wrong password"),
        (
            "OSError: cannot open /srv/new model test/first batch.csv: denied",
            "OSError: cannot open denied",
        ),
        (r"OSError: cannot open D:\Users\Li Wei\final data", "OSError: cannot open"),
        ("OSError: cannot open 'first test set.csv' now", "OSError: cannot open now"),
        ("KeyError: 'Zhang_Wei'", "KeyError:"),
        ("KeyError: 病人 张伟 13800138000 4821", "KeyError:"),
        ("acme.db.AuthError: refused by data.example.com at 10.0.0.7", "AuthError: refused by at"),
        ("OSError: no user ann@example.com", "OSError: no user"),
        ("HTTPError: 401 for url: https://a.example/x?token=abc", "HTTPError: 401 for url"),
        ("", ""),
    ],
)
def test_nothing_private_is_searched_for(message, kept):
    assert query(message) == kept


@pytest.mark.parametrize(
    "message",
    [
        "AttributeError: NoneType object has no attribute state_dict",
        "RuntimeError: torch.nn.functional.pad doesn't support 6 dimensions on CUDA",
        "OSError: Errno 122 Disk quota exceeded",
    ],
)
def test_what_a_search_needs_stays(message):
    assert query(message) == message
