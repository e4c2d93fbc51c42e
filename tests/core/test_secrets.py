import json
from urllib.parse import quote, quote_plus

from hypothesis import given
from hypothesis import strategies as st

from stagepost.core.secrets import Secrets


@given(st.text("p@:/;{}%'\"\\ é+", min_size=4).map(lambda text: f"S{text}E"))
def test_a_secret_is_removed_however_a_library_escaped_it(secret):
    text = " ".join([secret, quote(secret, safe=""), quote_plus(secret), repr(secret), json.dumps(secret)])
    assert "S" not in Secrets(frozenset([secret])).redact(text)
